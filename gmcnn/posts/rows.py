"""A file's rows, each read as the same message would be on a topic. None is dropped in silence."""

import logging
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, TypeVar

from gmcnn.errors import UserError
from gmcnn.posts.columns import listed, usual_keys
from gmcnn.posts.files import open_bytes
from gmcnn.posts.flat_batches import FlatBatchReader, as_posts
from gmcnn.posts.garbling import is_garbled
from gmcnn.posts.kinds import open_messages
from gmcnn.posts.reader import Reader
from gmcnn.posts.reading import Post, Reading, Reject
from gmcnn.posts.tables import Message

log = logging.getLogger(__name__)

Item = TypeVar("Item")

_ROWS_INSPECTED = 200
_BYTES_PER_BATCH = 16 << 20
_EXCELS_DIGITS = 15
_EXPONENT = re.compile(r"\d(\.\d+)?[eE]\+?[12]\d")


class Row(NamedTuple):
    number: int  # Its line, its row in the sheet, or its place in the array. A page's posts share one.
    reading: Reading


def read_rows(path: str | Path, reader: Reader) -> Iterator[Row]:
    with open_bytes(path) as file:
        try:
            opened = open_messages(file, path, reader.options)
            rows = rows_of(opened.messages, reader, is_document=opened.is_document)
            head = list(islice(rows, _ROWS_INSPECTED))
            readings = [row.reading for row in head]
            log.info("Reading %s as %s%s", path, opened.kind, _chosen_columns(readings, reader))
            if opened.encoding and not (reader.options.encoding or opened.encoding.startswith("utf")):
                _refuse_garbled(readings, opened.encoding)
            _check_paths(readings, reader)
            _warn_of_rounded_ids([reading.id for reading in readings if reading.id])
            yield from chain(head, rows)
        except UnicodeError as error:
            raise UserError(f"{path} does not fit its encoding ({error}). Give --encoding.") from error
        except (OSError, EOFError, zlib.error) as error:
            raise UserError(f"{path} is damaged or cut short ({error}). Copy it again.") from error
        except UserError as error:
            raise UserError(f"{path}: {error}") from error


def read_texts(path: str | Path, reader: Reader) -> list[str]:
    """The text of each post that has one."""
    texts = [row.reading.text for row in read_rows(path, reader)]
    log.info("%s: %d of %d rows hold a post", Path(path).name, len(texts) - texts.count(""), len(texts))
    return list(filter(None, texts))


def rows_of(messages: Iterable[Message], reader: Reader, *, is_document: bool = False) -> Iterator[Row]:
    read, flat_reader = reader.read_each if is_document else reader.read, FlatBatchReader(reader)
    for batch in in_batches(messages, _ROWS_INSPECTED, lambda message: len(message.content)):
        numbers, contents, faults = zip(*batch, strict=True)
        if not any(faults) and (posts := flat_reader.read(contents)):
            yield from map(Row, numbers, as_posts(posts, contents))
            continue
        for number, content, fault in batch:
            for reading in read(content):
                yield Row(number, Reject(reading.id, reason=fault, source=content) if fault else reading)


def in_batches(items: Iterable[Item], count: int, size_of: Callable[[Item], int]) -> Iterator[list[Item]]:
    """Closed by count or by size in bytes, so that memory stays flat on very long rows too."""
    batch, size = [], 0
    for item in items:
        batch.append(item)
        size += size_of(item)
        if len(batch) == count or size > _BYTES_PER_BATCH:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _chosen_columns(readings: list[Reading], reader: Reader) -> str:
    post = next((reading for reading in readings if type(reading) is Post), None)
    if post is None or reader.options.format == "text" or reader.options.text_field == "label":
        return ""
    keys, options = tuple(post.node.members), reader.options
    ids = [options.id_field] if options.id_field else usual_keys(keys, "id")
    texts = [key for key in usual_keys(keys, "text") if post.format.name == "flat" and post.node.value(key)]
    text = options.text_field or next(iter(texts), None)
    where = f"text from {text!r}" if text else f"{post.format.name} posts"
    return f": {where}, " + (f"ids from {ids[0]!r}" if ids else "with their ids" if post.id else "no ids")


def _check_paths(readings: list[Reading], reader: Reader) -> None:
    objects = [reading for reading in readings if type(reading) in (Post, Reject) and reading.node.members]
    for reading in objects:
        reader.kept_fields(reading)
    for path, option in reader.unmatched.items():
        if objects and option != "--keep":  # A kept field may well be rare.
            found = listed(list(objects[0].node.members))
            raise UserError(
                f"{option} {path} matches nothing in the first {len(objects)} rows, which have {found}."
            )
    if objects:
        reader.warn_of_unmatched(len(objects))


def _refuse_garbled(readings: list[Reading], encoding: str) -> None:
    texts = [reading.text for reading in readings if not reading.text.isascii()]
    if 2 * sum(map(is_garbled, texts)) > len(texts):
        raise UserError(
            f"It is not valid UTF-8, and its text is garbled as {encoding}. Give --encoding utf-8, which "
            "costs only the damaged rows, or the encoding that it was saved in."
        )


def _warn_of_rounded_ids(ids: list[str]) -> None:
    tails = [post_id[_EXCELS_DIGITS:] for post_id in ids if post_id.isdecimal()]
    if any(map(_EXPONENT.fullmatch, ids)) or re.fullmatch("000+", "".join(tails)):
        log.warning(
            "The ids seem to have been rounded, as Excel rounds numbers to %d digits, so they will not match "
            "their posts. Export them again, with the column formatted as text.",
            _EXCELS_DIGITS,
        )
