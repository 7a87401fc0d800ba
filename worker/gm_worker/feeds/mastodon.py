"""Mastodon's statuses, and the streaming frames that carry them."""

from msgspec import Raw, Struct

from gm_worker.feeds.markup import to_text
from gm_worker.feeds.reading import TEXT_KEYS, Id, Inner, Reading, Shape, delete, post, raw_id, skip

_OTHER_EVENTS = ("notification", "filters_changed", "conversation", "announcement", "encrypted_message")


class Status(Struct, gc=False):
    id: Id = None
    content: str | None = None
    spoiler_text: str | None = None
    reblog: "Status | None" = None


class Frame(Struct, gc=False):
    event: str
    payload: Raw = Raw()


def read_status(status: Status) -> Reading | None:
    source = status.reblog or status
    if source.content is None:
        return None
    return post(status.id, f"{source.spoiler_text or ''}\n{to_text(source.content)}".strip())


def read_frame(frame: Frame) -> Reading | Inner | None:
    if frame.event == "delete":
        return delete(raw_id(frame.payload))
    if frame.event.startswith(_OTHER_EVENTS):
        return skip("not a status")
    return Inner(frame.payload) if frame.payload else None


SHAPES = [
    Shape("mastodon", Frame, read_frame, {"event"}, unless=TEXT_KEYS),
    Shape("mastodon", Status, read_status, {"spoiler_text", "reblog", "media_attachments"}),
]
