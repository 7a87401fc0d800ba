"""The Weibo crawlers: dataabc's weiboSpider and weibo-crawler CSV, nghuyong's WeiboSpider, MediaCrawler."""

import re
from collections.abc import Sequence

from msgspec import Raw, Struct

from gm_worker.feeds.markup import unescape
from gm_worker.feeds.reading import Id, Reading, Shape, post, raw_id
from gm_worker.feeds.weibo import has_no_own_words

_REASON = re.compile("转发理由[:：]")
_ORIGINAL_AUTHOR = re.compile("原始用户[:：]")
_ORIGINAL_TEXT = re.compile("转发内容[:：]")


class Crawled(Struct, gc=False, rename={"document_id": "_id"}):
    id: Raw = Raw()
    document_id: Raw = Raw()
    comment_id: Id = None
    note_id: Id = None
    content: str | None = None
    text: str | None = None
    is_retweet: bool | int | str | None = None


class CsvRow(Struct, gc=False, rename={"text": "正文", "original": "源微博正文", "marked_id": "\ufeffid"}):
    text: str
    original: str | None = None
    id: Id = None
    marked_id: Id = None  # The file's byte-order mark sticks to the first header.


def is_crawlers_row(header: Sequence[str], text: str) -> bool:
    return "源微博正文" in header or "note_id" in header or text.startswith("转发理由")


def read_crawled(item: Crawled) -> Reading | None:
    text = item.text or item.content
    if text is None:
        return None
    if media_crawler_id := item.comment_id or item.note_id:
        return post(media_crawler_id, unescape(text))
    if reason := _REASON.match(text):
        text = _unglue(text[reason.end() :])
    elif item.is_retweet and has_no_own_words(text):
        text = ""
    elif not item.document_id:
        return None  # Nothing sets it apart from a flat message.
    return post(raw_id(item.id) or raw_id(item.document_id), text)


def _unglue(repost: str) -> str:
    before, *original = _ORIGINAL_TEXT.split(repost, 1)
    own = _ORIGINAL_AUTHOR.split(before, 1)[0].strip()
    return "".join(original).strip() if has_no_own_words(own) else own


def read_csv_row(row: CsvRow) -> Reading:
    row_id = row.id or row.marked_id
    text = row.original if row.original and has_no_own_words(row.text) else row.text
    return post(row_id.strip() if isinstance(row_id, str) else row_id, text)


SHAPES = [
    Shape("crawler", CsvRow, read_csv_row, {"正文"}),
    Shape("crawler", Crawled, read_crawled, {"_id", "comment_id", "note_id", "content"}),
]
