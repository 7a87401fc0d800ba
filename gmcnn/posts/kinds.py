"""Tells what kind of file a path holds, and gives its rows as messages."""

import io
import logging
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from gmcnn.errors import UserError
from gmcnn.posts import formats
from gmcnn.posts.columns import MAX_VALUE_BYTES, ReadOptions
from gmcnn.posts.files import JSON_ENCODINGS, SPREADSHEET_ENCODINGS, as_text
from gmcnn.posts.tables import (
    ROWS_SEARCHED,
    Message,
    choose_delimiter,
    choose_sheet,
    is_table,
    plain,
    table_messages,
)

log = logging.getLogger(__name__)

_LINES_ENDINGS = {".jsonl", ".ndjson"}
_TABLE_ENDINGS = {".csv", ".tsv"}
_CODE_ENDINGS = {
    ".json",
    ".html",
    ".htm",
    ".xml",
    ".js",
    ".py",
    ".sql",
    ".yaml",
    ".yml",
    ".toml",
    ".md",
    ".rtf",
    ".arff",
}
_LINE_PIECE = 1 << 20

_CONTROL = re.compile("[\0-\x08\x0e-\x1a]")
_JSON_START = re.compile(r'\s*(\{\s*("|\}|$)|\[\s*([{\]]|$)|\[\s*"(?![^"]*"\] +\w))')
_ARCHIVE_START = re.compile(
    r"\s*(window\.YTD\.\w+\.part\d+|Grailbird\.data\.\w+) *="
)  # Twitter's own exports.
_CODE_START = re.compile(
    r"\s*(<[?!][a-zA-Z-]|<(html|rss|feed|table|head|body)\b|%PDF|\{\\rtf|#!/|/\*"
    r"|-- (MySQL|PostgreSQL)|version https://git-lfs"
    r"|(var|let|const) \w+ *=|[\w.]+ *(=\s*|\()[\[{]|CREATE TABLE|INSERT INTO|\[?\{'\w+': )"
)
_CODE_LINE = re.compile(
    r"""\s*(</?[a-zA-Z][\w:-]*[\s>/].*>|</?\w+>|.*[\w)'"];|.*[{}],?|(- +|  +)\w+:( .*)?|"\w+" ?: .*)\s*"""
)


class Opened(NamedTuple):
    kind: str
    messages: Iterator[Message]
    # One JSON value with all the posts, so that a bad post must not reject the others.
    is_document: bool = False
    encoding: str | None = None


def open_messages(file: io.BufferedReader, path: str | Path, options: ReadOptions) -> Opened:
    start = file.peek()
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        if options.encoding:
            log.warning("--encoding has no effect on a workbook")
        name, table = choose_sheet(formats.sheets(file), options)
        return Opened(f"a workbook, sheet {name!r}", table_messages(table, options))
    if options.sheet is not None:
        raise UserError("--sheet is for workbooks, and this file is none. Leave it out.")
    if start.startswith(b"PAR1"):
        rows = enumerate(formats.parquet_rows(file), 1)
        encoding = options.encoding or "utf-8"
        return Opened("Parquet", (Message.of(number, plain(row, encoding)) for number, row in rows))
    endings = {ending.lower() for ending in Path(path).suffixes[-2:]}
    is_json = endings & {".json", *_LINES_ENDINGS} or start.startswith(b'{"')
    text = as_text(file, options.encoding, JSON_ENCODINGS if is_json else SPREADSHEET_ENCODINGS)
    opened = _open_text(text, endings, options)
    return opened._replace(kind=f"{opened.kind} in {text.encoding}", encoding=text.encoding)


def _open_text(text: io.TextIOWrapper, endings: set[str], options: ReadOptions) -> Opened:
    head = _first_lines(text)
    start, filled = "".join(head), [line for line in head if line.strip()]
    if options.format == "text":
        return Opened("a post a line", _lines(head, text, as_json=False))
    if len(_CONTROL.findall(start)) > 2 + len(start) // 100:
        raise UserError(
            "This is not a text file. Unpack or export it as CSV, xlsx, JSON or Parquet, or give --encoding."
        )
    if archive := _ARCHIVE_START.match(start):
        start = start[archive.end() :]
    if archive or (_JSON_START.match(start) and _is_document(filled, endings)):
        values = formats.json_values(start, text.read)
        return Opened("JSON", (Message.of(*value) for value in values), is_document=True)
    if endings & _LINES_ENDINGS or 3 * sum(bool(_JSON_START.match(line)) for line in filled) >= len(filled):
        return Opened("JSON Lines", _lines(head, text, as_json=True))
    lines = _whole_lines(head, text)
    if 2 * sum("__label__" in line for line in filled) >= len(filled) and not endings & _TABLE_ENDINGS:
        return Opened("fastText lines", table_messages(formats.fasttext_table(lines), options))
    delimiter = choose_delimiter(head, options)
    is_code = _CODE_START.match(start) or endings & _CODE_ENDINGS
    if not is_code and (endings & _TABLE_ENDINGS or options.text_field or is_table(head, delimiter, options)):
        return Opened(f"a table with {delimiter!r} between cells", _table(lines, delimiter, options))
    if is_code or 2 * sum(bool(_CODE_LINE.fullmatch(line[:1000])) for line in filled) > len(filled):
        raise UserError(
            "This looks like markup or code, not posts. Export the posts as CSV, xlsx, JSON or Parquet. "
            "If each line really is a post, give --format text."
        )
    posts = (
        Message.of(number, {"text": line.strip()}) for number, line in enumerate(lines, 1) if line.strip()
    )
    return Opened("a post a line", posts)


def _first_lines(text: io.TextIOWrapper) -> list[str]:
    """Stops inside a very long line, which may be a whole JSON array."""
    head: list[str] = []
    for line in islice(iter(partial(text.readline, _LINE_PIECE), ""), 1000):
        head.append(line if head else line.removeprefix("\ufeff"))
        if not line.endswith("\n") or sum(map(bool, map(str.strip, head))) == ROWS_SEARCHED:
            break
    return head


def _whole_lines(head: list[str], text: io.TextIOWrapper) -> Iterator[str]:
    rest = iter(partial(text.readline, MAX_VALUE_BYTES), "")
    last = [line if line.endswith("\n") else line + next(rest, "") for line in head[-1:]]
    for line in chain(head[:-1], last, rest):
        if len(line) >= MAX_VALUE_BYTES:
            raise UserError("A line is over 256 MiB. Save the file with one post on each line.")
        yield line


def _is_document(lines: list[str], endings: set[str]) -> bool:
    """Whether JSON is an array or is indented, rather than a message on each line."""
    first = lines[0].strip()
    if len(lines) == 1:
        return first[0] == "[" or ".json" in endings
    if endings & _LINES_ENDINGS:  # There a first line that is cut short costs only itself.
        return first in ("[", "{", "[{")
    return not first.endswith(("}", "]"))


def _lines(head: list[str], text: io.TextIOWrapper, *, as_json: bool) -> Iterator[Message]:
    for number, line in enumerate(_whole_lines(head, text), 1):
        if as_json or line.strip():
            yield Message.of(number, line.rstrip().removesuffix(",") if as_json else line.strip())


def _table(lines: Iterator[str], delimiter: str, options: ReadOptions) -> Iterator[Message]:
    doubts: list[range] = []
    try:
        yield from table_messages(formats.delimited(lines, delimiter, doubts), options, delimiter)
    finally:
        if doubts:
            log.warning(
                "Quotes join lines %s into one row, though each line looks like a row of its own. If the "
                "quotes belong to the text, double them and put the cell in quotes.",
                ", ".join(f"{lines[0]} to {lines[-1]}" for lines in doubts[:5]) + ", ..." * (len(doubts) > 5),
            )
