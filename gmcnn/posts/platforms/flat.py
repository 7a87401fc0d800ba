"""Any object with its text at the top, under one of the usual names. A table's row is one."""

from typing import Any

from msgspec import Struct

from gmcnn.posts.columns import rivalry, usual_keys
from gmcnn.posts.node import Node
from gmcnn.posts.platforms import crawlers, weibo
from gmcnn.posts.platforms.shape import Id, Shape, id_text
from gmcnn.posts.reading import Format, Post, Reject

FLAT = Format(
    "flat",
    author=("author_id", "user_id", "user.id", "author.id"),
    time=("created_at", "timestamp", "time", "date"),
)

# A text with none of these is already plain.
MARKS = ("<", crawlers.REASON)
LANGUAGE_KEYS = ("lang", "language")


class Flat(Struct, gc=False):
    id: Id = None
    text: str | None = None
    content: str | None = None
    lang: Any = None
    language: Any = None


def read_flat(message: Flat) -> Post | None:
    text = message.text or (message.text if message.content is None else message.content)
    if text is None:
        return None
    return Post(id_text(message.id), plain_text(text), language_of(message.lang or message.language))


def read_named(node: Node) -> Post | Reject | None:
    keys = usual_keys(tuple(node.members), "text")
    texts = {key: text for key in keys if (text := node.child(key).text()) is not None}
    if len(texts) > 1:
        return Reject(reason=rivalry(list(texts), "text"))
    if not texts:
        return Reject(reason=_not_text(node, keys[0])) if keys else None
    (text,) = texts.values()
    return Post(None, plain_text(text), language_of(node.value("lang") or node.value("language")))


def _not_text(node: Node, key: str) -> str:
    if node.value(key) is None:
        return f"{key!r} is null"
    return f"{key!r} is not a string; give --text-field, or from pandas write JSON with orient='records'"


def language_of(stated: object) -> str | None:
    return stated or None if type(stated) is str else None


def plain_text(text: str) -> str:
    """What Weibo's pages and crawlers leave in a text that has lost the rest of its message."""
    if "<" in text and weibo.is_weibo_markup(text):
        return weibo.plain_text(text)
    return crawlers.own_words(text) if text.startswith(crawlers.REASON) else text


POSTS = [Shape(FLAT, "text, content", read_flat, Flat)]
NAMED = Shape(FLAT, "", read_named)
