"""The Weibo crawlers: dataabc's weiboSpider and weibo-crawler CSV, nghuyong's WeiboSpider, MediaCrawler."""

import re

from msgspec import Struct

from gmcnn.posts.platforms.markup import unescape
from gmcnn.posts.platforms.shape import Id, Shape, id_text
from gmcnn.posts.platforms.weibo import CHINA, has_no_own_words
from gmcnn.posts.reading import Format, Post

CRAWLER = Format(
    "crawler",
    "weibo",
    author=("user_id", "user._id", "comment_user._id", "用户id"),
    time=("create_time", "publish_time", "created_at", "发布时间", "完整日期", "日期"),
    zone=CHINA,
)

REASON = "转发理由"

_GLUED = re.compile(
    f"{REASON}[:：](.*?)(?:原始用户[:：][^\n]{{0,60}}?\\s*)?(?:转发内容[:：](.*))?", re.DOTALL
)


class Crawled(Struct, gc=False, rename={"document_id": "_id"}):
    content: str
    id: Id = None
    comment_id: Id = None
    note_id: Id = None
    document_id: Id | dict = None
    is_retweet: bool | int | str | None = None


_COLUMN_NAMES = {"marked_id": "\ufeffid", "text": "正文", "whole": "微博正文", "original": "源微博正文"}


class Columns(Struct, gc=False, rename=_COLUMN_NAMES):
    id: Id = None
    marked_id: Id = None  # The file's byte-order mark sticks to the first header.
    text: str | None = None
    whole: str | None = None
    original: str | None = None


def own_words(text: str) -> str:
    """weiboSpider joins a repost's own words, the original's author and the original's words."""
    if not (parts := _GLUED.fullmatch(text)):
        return text
    return (parts[2] or "" if has_no_own_words(parts[1]) else parts[1]).strip()


def read_crawled(item: Crawled) -> Post:
    media_id, document_id = item.comment_id or item.note_id, item.document_id
    text = unescape(item.content) if media_id else own_words(item.content)
    if item.is_retweet in (True, "True", "true") and has_no_own_words(text):
        text = ""
    return Post(
        id_text(item.id or media_id or (None if isinstance(document_id, dict) else document_id)), text
    )


def read_columns(row: Columns) -> Post | None:
    text = row.whole if row.text is None else row.text
    if text is None:
        return None
    text = row.original if row.original and has_no_own_words(text) else own_words(text)
    row_id = id_text(row.id or row.marked_id)
    return Post(row_id and row_id.strip(), text)  # A tab after the id stops Excel rounding it.


POSTS = [
    Shape(CRAWLER, "正文 源微博正文, 正文 bid, 微博正文", read_columns, Columns),
    Shape(
        CRAWLER,
        "content note_id, content publish_tool, content _id crawl_time, content is_retweet",
        read_crawled,
        Crawled,
    ),
]
ASSUMED = Shape(CRAWLER, "content", read_crawled, Crawled)
