"""Tells what kind of file a path holds, and streams its rows."""

import json
import re
import zlib
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, TextIO

from gmcnn.errors import UserError
from gmcnn.posts import formats
from gmcnn.posts.columns import Columns, ReadOptions, find_columns, missing_columns
from gmcnn.posts.files import JSON_ENCODINGS, SPREADSHEET_ENCODINGS, as_text, open_bytes
from gmcnn.posts.formats import MAX_RECORD_CHARACTERS
from gmcnn.posts.rows import Row, make_row, problem_with
from gmcnn.posts.tables import ROWS_SEARCHED, choose_delimiter, choose_sheet, table_rows

_JSON_LINES_ENDINGS = {".jsonl", ".ndjson"}
_TABLE_ENDINGS = {".csv", ".tsv"}
_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*[{\]]|\[\s*"(?![^"]*"\] +\w))')


class JsonRecord(NamedTuple):
    """A JSON value not yet parsed, or a blank line, for a caller who knows more shapes to read."""

    number: int
    content: str


def read_rows(path: str | Path, options: ReadOptions, *, labelled: bool) -> Iterator[Row]:
    for record in read_records(path, options, labelled=labelled):
        if isinstance(record, Row):
            yield record
        elif record.content.strip():
            yield json_row(record, options, labelled=labelled)


def read_records(path: str | Path, options: ReadOptions, *, labelled: bool) -> Iterator[Row | JsonRecord]:
    endings = {ending.lower() for ending in Path(path).suffixes}
    with open_bytes(path) as file:
        try:
            if file.peek().startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
                yield from table_rows(
                    choose_sheet(formats.sheets(file), options, labelled), options, labelled
                )
            elif file.peek().startswith(b"PAR1"):
                yield from table_rows(formats.parquet_table(file), options, labelled)
            else:
                is_json = endings & {".json", *_JSON_LINES_ENDINGS} or file.peek().startswith(b'{"')
                likely = JSON_ENCODINGS if is_json else SPREADSHEET_ENCODINGS
                text = as_text(file, str(path), encoding=options.encoding, likely=likely)
                yield from _text_records(text, endings, options, labelled)
        except UnicodeError as error:
            raise UserError(f"{path} does not fit its encoding ({error}). Give --encoding.") from error
        except (OSError, EOFError, zlib.error) as error:
            raise UserError(f"{path} is damaged or cut short ({error}). Copy it again.") from error
        except UserError as error:
            raise UserError(f"{path}: {error}") from error


def json_row(record: JsonRecord, options: ReadOptions, *, labelled: bool) -> Row:
    try:
        value = json.loads(record.content)
    except (ValueError, RecursionError):
        return Row(record.number, problem="the row is not valid JSON")
    fields = value if isinstance(value, dict) else {"text": value} if isinstance(value, str) else {}
    columns = _columns_or_problem(tuple(fields), options, labelled)
    if isinstance(columns, str):
        return Row(record.number, problem=columns)
    return make_row(record.number, list(fields.values()), columns)


@lru_cache(maxsize=64)
def _columns_or_problem(keys: tuple[str, ...], options: ReadOptions, labelled: bool) -> Columns | str:
    try:
        found = find_columns(keys, options, labelled=labelled)
        return found or missing_columns(keys, options, labelled=labelled)
    except UserError as ambiguity:
        return str(ambiguity).removesuffix(".")


def _text_records(
    text: TextIO, endings: set[str], options: ReadOptions, labelled: bool
) -> Iterator[Row | JsonRecord]:
    head = [text.readline(MAX_RECORD_CHARACTERS + 1).removeprefix("\ufeff")]
    while (
        len(head) < 1000
        and len("".join(head).strip()) < 2
        and (line := text.readline(MAX_RECORD_CHARACTERS + 1))
    ):
        head.append(line)
    start, is_named_as_lines = "".join(head).strip(), bool(endings & _JSON_LINES_ENDINGS)
    if not options.plain and _JSON_START.match(start) and _spans_lines(start, text, head, is_named_as_lines):
        pieces = chain(head, iter(lambda: text.read(MAX_RECORD_CHARACTERS), ""))
        return (_checked_json(*item) for item in formats.json_values(pieces))
    lines = chain(head[:-1], formats.bounded_lines(text, first=head[-1]))
    head = list(islice(lines, ROWS_SEARCHED))
    lines, filled = chain(head, lines), [line for line in head if line.strip()]
    if options.plain:
        return _plain_rows(lines)
    if is_named_as_lines or 3 * sum(bool(_JSON_START.match(line)) for line in filled) >= len(filled):
        return (_checked_json(*item) for item in enumerate(lines, 1))
    if 2 * sum("__label__" in line for line in filled) >= len(filled) and not endings & _TABLE_ENDINGS:
        return table_rows(formats.fasttext_table(lines), ReadOptions(), labelled)
    delimiter, is_table = choose_delimiter(head, options, labelled)
    if is_table or labelled or endings & _TABLE_ENDINGS:
        return table_rows(formats.delimited(lines, delimiter), options, labelled, delimiter)
    return _plain_rows(lines)


def _spans_lines(start: str, text: TextIO, head: list[str], is_named_as_lines: bool) -> bool:
    """Whether JSON that starts so is an array or is indented, rather than a value a line."""
    if "\n" in start or (
        start[0] == "[" and (not is_named_as_lines or len(head[-1]) > MAX_RECORD_CHARACTERS)
    ):
        return True
    if start[0] == "[":  # One message with several posts, unless it is the whole file.
        head.append(text.readline(MAX_RECORD_CHARACTERS + 1))
        return not head[-1]
    return not is_named_as_lines and start.endswith((",", "{", "["))


def _checked_json(number: int, content: str) -> Row | JsonRecord:
    problem = problem_with(content)
    return Row(number, problem=problem) if problem else JsonRecord(number, content.removesuffix(",\n"))


def _plain_rows(lines: Iterator[str]) -> Iterator[Row]:
    return (Row.of(number, line) for number, line in enumerate(lines, 1) if line.strip())
