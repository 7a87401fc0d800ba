"""Bluesky: Jetstream's events, with the commit nested or flattened, and the records and views of its API."""

from typing import Any

from msgspec import Raw, Struct, defstruct

from gmcnn.posts.platforms.shape import Shape
from gmcnn.posts.reading import Delete, Format, Post, Reading, Skip

_POSTS = "app.bsky.feed.post"


class _Bluesky(Format):
    def author_of(self, post: Post) -> str | None:
        return post.first_of(("did", "author.did")) or _uri_part(post.first_of(("uri",)) or "", 2)


BLUESKY = _Bluesky(
    "bluesky", "bluesky", time=("commit.record.createdAt", "record.createdAt", "value.createdAt")
)


class Content(Struct, gc=False):
    text: Any = None  # Other collections put anything here.
    langs: Any = None


class Commit(Struct, gc=False):
    operation: str | None = None
    collection: str | None = None
    rkey: str | None = None
    record: Content | None = None


class Event(Commit, gc=False, rename={"type": "$type"}):
    did: str = ""
    type: str = ""
    kind: str = ""
    commit: Commit | None = None


class Stored(Struct, gc=False):
    """A record as the API lists it, or a post's view."""

    uri: str
    value: Content | None = None
    record: Content | None = None


# Most events are likes and follows. One that decodes as this has been recognised whole, in a single pass.
_OTHER_KEYS = "time_us time seq cursor rev cid identity account sync handle active status"
WholeEvent = defstruct(
    "WholeEvent",
    [(key, Raw, Raw()) for key in _OTHER_KEYS.split()],
    bases=(Event,),
    forbid_unknown_fields=True,
)


def read_event(event: Event) -> Reading | None:
    commit = event.commit or event
    if not event.did.startswith("did:"):
        return None
    if commit.collection != _POSTS:
        is_known = commit.collection or (event.kind or event.type).endswith(("identity", "account", "sync"))
        return Skip(reason="not a post") if is_known else None
    uri = f"at://{event.did}/{_POSTS}/{commit.rkey}"
    return Delete(uri) if commit.operation == "delete" else _post(uri, commit.record)


def read_stored(stored: Stored) -> Reading | None:
    collection = _uri_part(stored.uri, 3)
    if collection == _POSTS:
        return _post(stored.uri, stored.record or stored.value)
    return Skip(reason="not a post") if collection else None


def _post(uri: str, content: Content | None) -> Post | None:
    if content is None or not isinstance(content.text, str):
        return None
    return Post(
        uri, content.text, str(content.langs[0]) if type(content.langs) is list and content.langs else None
    )


def _uri_part(uri: str, place: int) -> str | None:
    parts = uri.split("/")
    return parts[place] if len(parts) == 5 and parts[0] == "at:" else None


_EVENTS = "did commit, did collection, did kind, did $type"

POSTS = [
    Shape(BLUESKY, _EVENTS, read_event, WholeEvent),
    Shape(BLUESKY, _EVENTS, read_event, Event),
    Shape(BLUESKY, "uri value, uri record", read_stored, Stored, keys="cid"),
]
