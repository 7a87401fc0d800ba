"""Weibo's open API and paid push, weibo.com, m.weibo.cn, and dataabc/weibo-crawler's JSON."""

import re

from msgspec import Raw, Struct, json

from gm_worker.feeds.markup import HAS_TAGS, to_text, unescape
from gm_worker.feeds.reading import Id, Reading, Shape, delete, post

_NO_WORDS = re.compile(
    r"(?:[\s\u200b。.]|转发微博|轉發微博|repost|//\s?@[^:：/]{1,32}[:：])*+", re.IGNORECASE
)
_OWN_MARKUP = re.compile(r"""<span class=["'](?:url-icon|surl-text)|<img alt=["']?\[""")
# A place is known only by its icon, so it must go while the markup is still there.
_PLACE = re.compile(r"small_location[^<>]{0,200}>(?:</span>)?(?:<span[^<>]{0,200}>)?[^<>]*")


class LongText(Struct, gc=False, rename="camel"):
    long_text_content: str | None = None


class Status(Struct, gc=False, rename={"long_text": "longText"}):
    idstr: Id = None
    mid: Id = None
    id: Id = None
    text: str | None = None
    text_raw: str | None = None
    raw_text: str | None = None
    long_text: LongText | str | None = None
    deleted: str | int | bool | None = None
    # The original of a repost is read only when the repost has no words of its own.
    retweeted_status: Raw = Raw()
    retweet: Raw = Raw()


class Card(Struct, gc=False):
    mblog: Status


class Event(Struct, gc=False):
    event: str | None = None
    status: Status | None = None
    comment: Status | None = None


class Push(Struct, gc=False):
    text: Event | None


_decode_original = json.Decoder(Status | None).decode


def has_no_own_words(repost_text: str) -> bool:
    return _NO_WORDS.fullmatch(repost_text) is not None


def read_status(status: Status) -> Reading | None:
    status_id = (
        status.idstr or (status.mid if str(status.mid).isdecimal() else None) or status.id or status.mid
    )
    if _is_deleted(status):
        return delete(status_id)
    text = _own_text(status)
    if text is None:
        return None
    reposted = status.retweeted_status or status.retweet
    if reposted and has_no_own_words(text) and (original := _decode_original(reposted)):
        text = "" if _is_deleted(original) else _own_text(original) or ""
    return post(status_id, text)


def _is_deleted(status: Status) -> bool:
    return status.deleted in ("1", 1, "true")


def _own_text(status: Status) -> str | None:
    text = status.long_text.long_text_content if isinstance(status.long_text, LongText) else None
    if not text and (plain := status.text_raw or status.raw_text):
        return plain
    text = text or status.text
    return text and plain_text(text)


def plain_text(text: str) -> str:
    return to_text(_PLACE.sub(">", text)) if "<" in text and HAS_TAGS.search(text) else unescape(text)


def is_weibo_markup(text: str) -> bool:
    """m.weibo.cn's own markup, in a message that has been cut down to an id and a text."""
    return _OWN_MARKUP.search(text) is not None


def read_push(push: Push) -> Reading | None:
    if push.text is None:
        return None
    status = push.text.comment or push.text.status
    if status and push.text.event == "delete":
        status.deleted = True
    return read_status(status) if status else None


_STATUS_KEYS = {
    "idstr",
    "mid",
    "bid",
    "text_raw",
    "raw_text",
    "longText",
    "retweeted_status",
    "retweet",
    "deleted",
}

SHAPES = [
    Shape("weibo", Card, lambda card: read_status(card.mblog), {"mblog"}),
    Shape("weibo", Status, read_status, _STATUS_KEYS),
]
# Its only sign is that `text` is an object, so it is tried after the flat shape has failed.
PUSH = Shape("weibo", Push, read_push, {"text"})
