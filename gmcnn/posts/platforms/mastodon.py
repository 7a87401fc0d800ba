"""Mastodon's statuses, and the streaming frames that carry them."""

from msgspec import Struct

from gmcnn.posts.node import Node
from gmcnn.posts.platforms.markup import to_text
from gmcnn.posts.platforms.shape import Id, Inner, Shape, id_text
from gmcnn.posts.reading import Delete, Format, Post, Reading, Skip

MASTODON = Format("mastodon", "mastodon", author=("account.id",))

_OTHER_EVENTS = (
    *("notification", "notifications_merged", "filters_changed", "conversation", "encrypted_message"),
    *("announcement", "announcement.reaction", "announcement.delete"),
)


class Status(Struct, gc=False):
    content: str
    id: Id = None
    spoiler_text: str | None = None
    language: str | None = None
    reblog: "Status | None" = None


def read_status(status: Status) -> Post:
    source = status.reblog or status
    text = f"{source.spoiler_text or ''}\n{to_text(source.content)}".strip()
    return Post(id_text(status.id), text, source.language)


def read_frame(frame: Node) -> Reading | Inner | None:
    event, payload = frame.value("event"), frame.at("payload")
    if event in _OTHER_EVENTS:
        is_words = payload and type(payload.opened().content) is str and not payload.content.isdecimal()
        return None if is_words else Skip(reason="not a status")
    if payload and event == "delete" and (payload.text() or "").isalnum():
        return Delete(payload.text())
    return (
        Inner([payload], deleted=event == "delete")
        if payload and event in ("update", "status.update", "delete")
        else None
    )


POSTS = [
    Shape(MASTODON, "content spoiler_text, content reblog, content media_attachments", read_status, Status)
]
ASSUMED = Shape(MASTODON, "content", read_status, Status)
ENVELOPES = [Shape(MASTODON, "event payload, event stream", read_frame)]
