"""Weibo's open API and paid push, weibo.com, m.weibo.cn, and dataabc/weibo-crawler's JSON."""

import re
from dataclasses import replace
from datetime import timedelta, timezone
from typing import ClassVar, Literal

from msgspec import Raw, Struct, json

from gmcnn.posts.node import Node
from gmcnn.posts.platforms.markup import HAS_TAGS, to_text, unescape
from gmcnn.posts.platforms.shape import Id, Inner, Shape, Shortcut, holds, id_text
from gmcnn.posts.reading import Format, Post

CHINA = timezone(timedelta(hours=8))
WEIBO = Format("weibo", "weibo", author=("user.idstr", "user.id", "user_id"), zone=CHINA)

_NO_WORDS = re.compile(
    r"(?:[\s\u200b。.]|转发微博|轉發微博|repost|//\s?@[^:：/]{1,32}[:：])*+", re.IGNORECASE
)
_OWN_MARKUP = re.compile(r"""<span class=["'](?:url-icon|surl-text)|<img alt=["']?\[""")
# A place is known only by its icon, so it must go while the markup is still there.
_PLACE = re.compile(r"small_location[^<>]{0,200}>(?:</span>)?(?:<span[^<>]{0,200}>)?[^<>]*")


class LongText(Struct, gc=False, rename="camel"):
    long_text_content: str | None = None
    content: str | None = None


class Status(Struct, gc=False, rename={"long_text": "longText", "long_text_content": "longTextContent"}):
    idstr: Id = None
    id: Id = None
    text: str | None = None
    text_raw: str | None = None
    raw_text: str | None = None
    long_text: LongText | str | None = None
    long_text_content: str | None = None
    deleted: str | int | bool | None = None
    # The original of a repost is read only when the repost has no words of its own.
    retweeted_status: Raw = Raw()
    retweet: Raw = Raw()
    ALIKE: ClassVar = ("retweeted_status", "retweet")  # Each holds a Status.


class Addition(Struct, gc=False, forbid_unknown_fields=True):
    type: Literal["status"]
    event: Literal["add"]
    status: Status


class NewStatus(Struct, gc=False):
    text: Addition


_decode_original = json.Decoder(Status | str | None).decode


def has_no_own_words(repost_text: str) -> bool:
    return _NO_WORDS.fullmatch(repost_text) is not None


def read_status(status: Status) -> Post | None:
    text = _own_text(status)
    if text is None:
        return None
    reposted = status.retweeted_status or status.retweet
    if reposted and has_no_own_words(text) and isinstance(original := _decode_original(reposted), Status):
        text = "" if original.deleted in ("1", 1, "true") else _own_text(original) or ""
    return Post(id_text(status.idstr or status.id), text)


def _own_text(status: Status) -> str | None:
    long = status.long_text
    text = (long.long_text_content or long.content if isinstance(long, LongText) else long) if long else None
    text = text or status.long_text_content
    if not text and (plain := status.text_raw or status.raw_text):
        return plain
    text = text or status.text
    return plain_text(text) if text and ("<" in text or "&" in text) else text


def plain_text(text: str) -> str:
    return to_text(_PLACE.sub(">", text)) if "<" in text and HAS_TAGS.search(text) else unescape(text)


def is_weibo_markup(text: str) -> bool:
    """m.weibo.cn's own markup, in a message that has been cut down to an id and a text."""
    return _OWN_MARKUP.search(text) is not None


def read_new_status(push: NewStatus) -> Post | None:
    """The usual push, in one pass."""
    return None if push.text.status.deleted else read_status(push.text.status)


def read_push(node: Node) -> Inner | None:
    """The paid push has the event under `text`, and a cursor as its `id`."""
    event = node.child("text")
    kind = next((key for key in ("comment", "status") if holds(event, key, dict)), None)
    return Inner([event.child(kind)], "weibo", event.value("event") == "delete") if kind else None


def read_card(card: Node) -> Inner:
    return Inner(statuses_in(card), "weibo")


def statuses_in(cards: Node) -> list[Node]:
    """m.weibo.cn nests cards in groups, among cards that hold advertisements, accounts and headings."""
    if holds(cards, "mblog", dict):
        return [cards.child("mblog")]
    if type(cards.content) is list:
        items = cards.items()
        return [status for item in items for status in (statuses_in(item) if _is_card(item) else [item])]
    groups = (key for key, value in cards.members.items() if b'"mblog"' in bytes(value))
    return [status for key in groups for status in statuses_in(cards.child(key))]


def _is_card(node: Node) -> bool:
    """Type 9 is a status, so one that lacks its `mblog` is no card that we know."""
    return not node.members.keys().isdisjoint(("card_group", "mblog")) or node.value("card_type") not in (
        None,
        9,
    )


POSTS = [
    Shape(replace(WEIBO, post="text.status"), "text match_info", read_new_status, NewStatus),
    Shape(
        WEIBO,
        "idstr, text_raw, longText, longTextContent, text mblogid, text bid, "
        "text mid user, text mid raw_text",
        read_status,
        Status,
        shortcut=Shortcut(
            "idstr id",
            "longText.longTextContent longTextContent text_raw raw_text text",
            marks="&<",
            entities="",
        ),
    ),
]
# Twitter has these keys too, so its own signatures go first.
REPOSTS = [Shape(WEIBO, "text retweeted_status, text retweet", read_status, Status)]
ASSUMED = Shape(WEIBO, "text, raw_text", read_status, Status)
PUSH = Shape(WEIBO, "text", read_push)
ENVELOPES = [PUSH, Shape(WEIBO, "mblog, card_type card_group", read_card)]
