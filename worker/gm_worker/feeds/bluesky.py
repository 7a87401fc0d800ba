"""Bluesky's Jetstream, with the commit nested or, in the newer frames, flattened."""

from msgspec import Struct

from gm_worker.feeds.reading import TEXT_KEYS, Reading, Shape, delete, post, skip


class Record(Struct, gc=False):
    text: str | None = None


class Commit(Struct, gc=False):
    operation: str | None = None
    collection: str | None = None
    rkey: str | None = None
    record: Record | None = None


class Event(Commit, gc=False, rename={"type": "$type"}):
    did: str | None = None
    type: str | None = None
    commit: Commit | None = None


def read(event: Event) -> Reading | None:
    commit = event.commit or event
    if not (event.did or "").startswith("did:") and "bsky" not in (event.type or ""):
        return None
    if commit.collection != "app.bsky.feed.post":
        return skip("not a post")
    uri = f"at://{event.did}/{commit.collection}/{commit.rkey}"
    if commit.operation == "delete":
        return delete(uri)
    return post(uri, commit.record.text or "") if commit.record else None


SHAPES = [Shape("bluesky", Event, read, {"did", "$type"}, unless={*TEXT_KEYS, "payload"})]
