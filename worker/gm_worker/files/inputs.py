"""A file's rows as posts, for `predict`, `peek` and `bench`. JSON is read as `consume` would read it."""

import json
from collections.abc import Iterator
from dataclasses import replace

from gm_worker.feeds import crawlers
from gm_worker.feeds.reader import BARE_STRING, NO_TEXT, FeedReader
from gm_worker.feeds.reading import Reading
from gm_worker.settings.feed import FeedSettings
from gmcnn.posts.columns import ReadOptions
from gmcnn.posts.records import JsonRecord, json_row, read_records
from gmcnn.posts.rows import Row


def read_posts(
    path: str, options: ReadOptions, feed: FeedSettings
) -> Iterator[tuple[int, Reading, bytes | None]]:
    """Each reading, with its row's number and, where the row is JSON, its bytes."""
    reader = FeedReader(feed)
    options = replace(options, plain=feed.format == "text")
    by_columns = options.text_column or options.id_column
    for record in read_records(path, options, labelled=False):
        if isinstance(record, Row):
            yield record.number, *_table_reading(record, None if by_columns else reader, keep=bool(feed.keep))
            continue
        message = record.content.encode("utf-8", "ignore")
        if by_columns and message.strip():
            yield record.number, _reading(json_row(record, options, labelled=False)), message
            continue
        for reading in reader.read(message):
            if reading.reason in (NO_TEXT, BARE_STRING) and feed.format == "auto":
                reading = _by_usual_names(record, options) or reading
            yield record.number, reading, message


def _table_reading(row: Row, reader: FeedReader | None, *, keep: bool) -> tuple[Reading, bytes | None]:
    """A crawler's table is read as the same row would be on a topic."""
    is_crawled = reader and crawlers.is_crawlers_row(row.header, row.text)
    message = json.dumps(row.by_column()).encode() if keep or is_crawled else None
    if reader and is_crawled and (reading := reader.read(message)[0]).outcome == "post":
        return reading, message
    return _reading(row), message


def _by_usual_names(record: JsonRecord, options: ReadOptions) -> Reading | None:
    row = json_row(record, options, labelled=False)
    return _reading(row) if row.text else None


def _reading(row: Row) -> Reading:
    return Reading("reject" if row.problem else "post", row.id, row.text, row.problem, "table")
