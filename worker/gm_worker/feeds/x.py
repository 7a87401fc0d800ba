"""X's API v2: a stream frame with one post, a search page with several, or a post on its own."""

from msgspec import Raw, Struct, json

from gm_worker.feeds.markup import unescape
from gm_worker.feeds.reading import TEXT_KEYS, Id, Reading, Shape, delete, post, reject, skip


class Note(Struct, gc=False):
    text: str | None = None


class Reference(Struct, gc=False):
    type: str = ""
    id: Id = None


class Deletion(Struct):
    tweet: Reference


class Post(Struct, gc=False):
    id: Id = None
    text: str | None = None
    note_tweet: Note | None = None
    referenced_tweets: list[Reference] | None = None
    delete: Deletion | None = None  # On the compliance stream.


class Includes(Struct):
    tweets: list[Post] = []


class Frame(Struct, gc=False):
    data: Post | list[Post]
    includes: Raw = Raw()  # Read only for a retweet.


class Counts(Struct):
    result_count: int


class Notice(Struct):
    data: None = None
    errors: list[Raw] | None = None
    meta: Counts | None = None


_decode_includes = json.Decoder(Includes | None).decode


def read_frame(frame: Frame) -> Reading | list[Reading] | None:
    posts = frame.data if isinstance(frame.data, list) else [frame.data]
    originals = {}
    if frame.includes and any(map(_retweeted_id, posts)) and (includes := _decode_includes(frame.includes)):
        originals = {str(original.id): original for original in includes.tweets}
    readings = [read_post(item, originals.get(_retweeted_id(item))) for item in posts]
    if isinstance(frame.data, Post):
        return readings[0]
    return [reading or reject("an item under data has no text") for reading in readings]


def _retweeted_id(item: Post) -> str:
    for reference in item.referenced_tweets or ():
        if reference.type == "retweeted":
            return str(reference.id)
    return ""


def read_post(item: Post, original: Post | None = None) -> Reading | None:
    if item.delete:
        return delete(item.delete.tweet.id)
    source = original or item
    text = (source.note_tweet.text if source.note_tweet else None) or source.text
    return None if text is None else post(item.id, unescape(text))


def read_notice(notice: Notice) -> Reading | None:
    return skip("a frame with no post") if notice.errors or notice.meta else None


SHAPES = [
    Shape("x", Frame, read_frame, {"data"}, unless={*TEXT_KEYS, "ok"}),
    Shape("x", Notice, read_notice, {"errors", "meta"}, unless={*TEXT_KEYS, "id"}),
    Shape(
        "x",
        Post,
        read_post,
        {"note_tweet", "edit_history_tweet_ids", "referenced_tweets", "author_id"},
        unless={"idstr", "mid", "_id"},
    ),
]
