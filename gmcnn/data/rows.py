"""Any supported file as a stream of rows. A row that cannot be used says why; none is dropped."""

import json
import re
import zlib
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from gmcnn.data import formats
from gmcnn.data.columns import Columns, ReadOptions, find_columns, missing_columns, numbered_columns
from gmcnn.data.files import JSON_ENCODINGS, SPREADSHEET_ENCODINGS, as_text, open_bytes
from gmcnn.data.formats import MAX_RECORD_CHARACTERS, Table
from gmcnn.errors import UserError

_ROWS_SEARCHED_FOR_HEADER = 30
_DELIMITERS = ",\t;|"
_JSON_LINES_ENDINGS = {".jsonl", ".ndjson"}
_TABLE_ENDINGS = {".csv", ".tsv"}
_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*[{"\]])')
_UNDECODED = re.compile("[\udc80-\udcff]")
_TOO_LONG = f"the row is over {MAX_RECORD_CHARACTERS:,} characters"
_WRONG_ENCODING = "the row does not fit the file's encoding; try --encoding"


class Row(NamedTuple):
    number: int  # Its line, its row in the sheet, or its place in the array.
    text: str = ""
    labels: tuple[str, ...] = ()
    id: str | None = None
    problem: str | None = None

    @staticmethod
    def of(number: int, text: object, label: object) -> "Row":
        return _row(number, (text, label), Columns(0, 1, None))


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
    """Blank rows, titles above the header and repeats of the header are not rows."""
    endings = {ending.lower() for ending in Path(path).suffixes}
    with open_bytes(path) as file:
        try:
            if file.peek().startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
                yield from _workbook_rows(formats.sheets(file), options, labelled)
            elif file.peek().startswith(b"PAR1"):
                yield from _table_rows(formats.parquet_table(file), options, labelled)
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
    columns = _columns_of_keys(tuple(fields), options, labelled)
    if columns is None:
        return Row(record.number, problem=missing_columns(list(fields), options, labelled=labelled))
    return _row(record.number, list(fields.values()), columns)


@lru_cache(maxsize=64)
def _columns_of_keys(keys: tuple[str, ...], options: ReadOptions, labelled: bool) -> Columns | None:
    return find_columns(keys, options, labelled=labelled)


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
    start = "".join(head).strip()
    is_lines = options.plain or endings & _JSON_LINES_ENDINGS
    if not options.plain and _JSON_START.match(start) and _spans_lines(start, text, head, bool(is_lines)):
        pieces = chain(head, iter(lambda: text.read(MAX_RECORD_CHARACTERS), ""))
        return (_checked_json(*item) for item in formats.json_values(pieces))
    lines = chain(head[:-1], formats.bounded_lines(text, first=head[-1]))
    head = list(islice(lines, _ROWS_SEARCHED_FOR_HEADER))
    lines, filled = chain(head, lines), [line for line in head if line.strip()]
    if options.plain:
        return _plain_rows(lines)
    if is_lines or 3 * sum(line.lstrip().startswith("{") for line in filled) >= len(filled):
        return (_checked_json(*item) for item in enumerate(lines, 1))
    if 2 * sum("__label__" in line for line in filled) >= len(filled) and not endings & _TABLE_ENDINGS:
        return _table_rows(formats.fasttext_table(lines), ReadOptions(), labelled)
    delimiter, is_table = _choose_delimiter(head, options, labelled)
    if is_table or labelled or endings & _TABLE_ENDINGS:
        return _table_rows(formats.delimited(lines, delimiter), options, labelled, delimiter)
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
    problem = _problem_with(content)
    return Row(number, problem=problem) if problem else JsonRecord(number, content.removesuffix(",\n"))


def _problem_with(text: str) -> str | None:
    if len(text) > MAX_RECORD_CHARACTERS:
        return _TOO_LONG
    try:
        text.encode()
    except UnicodeEncodeError:
        return _WRONG_ENCODING if _UNDECODED.search(text) else None
    return None


def _plain_rows(lines: Iterator[str]) -> Iterator[Row]:
    return (Row.of(number, line, None) for number, line in enumerate(lines, 1) if line.strip())


def _choose_delimiter(head: list[str], options: ReadOptions, labelled: bool) -> tuple[str, bool]:
    """Also says whether the lines look like a table at all, rather than a post each."""

    def fit(delimiter: str) -> tuple[bool, int]:
        """Whether the delimiter gives a header, and how many cells most rows then have."""
        rows = [cells for _, cells in formats.delimited(head, delimiter) if cells]
        header = _find_header(rows, options, labelled)
        if header and header[0] and len(rows[header[0]]) == 1:  # More likely a post that says "text".
            header = None
        return (True, len(rows[header[0]])) if header else (False, sorted(map(len, rows))[len(rows) // 4])

    delimiter = max(_DELIMITERS, key=fit)
    return delimiter, fit(delimiter)[0] or fit("\t")[1] > 1 or bool(options.text_column)


def _workbook_rows(sheets: dict[str, Table], options: ReadOptions, labelled: bool) -> Iterator[Row]:
    if options.sheet is not None:
        if options.sheet not in sheets:
            raise UserError(f"There is no sheet {options.sheet!r}. Give --sheet one of: {', '.join(sheets)}.")
        return _table_rows(sheets[options.sheet], options, labelled)
    heads = {name: list(islice(table, _ROWS_SEARCHED_FOR_HEADER)) for name, table in sheets.items()}
    fitting = [name for name in heads if _find_header([cells for _, cells in heads[name]], options, labelled)]
    if len(fitting) > 1:
        raise UserError(f"The sheets {', '.join(fitting)} all hold posts. Choose one with --sheet.")
    name = (fitting or list(sheets))[0]
    return _table_rows(chain(heads[name], sheets[name]), options, labelled)


def _find_header(
    rows: list[Sequence[Any]], options: ReadOptions, labelled: bool
) -> tuple[int, Columns] | None:
    """A header is the first of the widest rows, or lies above it: a post that says "text" is none."""
    filled = [sum(cell != "" for cell in cells) for cells in rows]
    for index, cells in enumerate(rows):
        is_after_posts = index > 0 and max(filled) == 1 and sum(filled[:index]) > 2
        is_title = filled[index] == 1 and any(
            count > 1 and find_columns(rows[later], options, labelled=labelled)
            for later, count in enumerate(filled)
        )
        if not (is_after_posts or is_title) and (columns := find_columns(cells, options, labelled=labelled)):
            return index, columns
    return None


def _table_rows(table: Table, options: ReadOptions, labelled: bool, delimiter: str = "") -> Iterator[Row]:
    head = list(islice(table, _ROWS_SEARCHED_FOR_HEADER))
    rows = [cells for _, cells in head]
    header: list[Any] = []
    if found := _find_header(rows, options, labelled):
        header, columns, head = list(rows[found[0]]), found[1], head[found[0] + 1 :]
    elif numbered := numbered_columns(options, labelled=labelled):
        columns = numbered
    else:
        widest = max(rows[:5], key=lambda cells: sum(cell != "" for cell in cells), default=[])
        raise UserError(f"There is {missing_columns(widest, options, labelled=labelled)}.")
    text_name = _cell_text(header[columns.text]).lstrip("\ufeff") if header else None
    for number, cells in chain(head, table):
        if delimiter and len(cells) > len(header) > 0 and any(map(str.strip, cells[len(header) :])):
            if len(header) > 1:
                yield Row(
                    number,
                    problem=f"the row has more cells than the header; quote text that holds {delimiter!r}",
                )
                continue
            cells = [delimiter.join(cells)]
        row = _row(number, cells, columns)
        is_blank = not row.text and not any(map(_cell_text, cells))
        is_header = row.text.lstrip("\ufeff") == text_name and _same_cells(cells, header)
        if not (is_blank or is_header):
            yield row


def _same_cells(cells: Sequence[Any], header: list[Any]) -> bool:
    return all(
        str(one).strip("\ufeff ") == str(other).strip("\ufeff ")
        for one, other in zip(cells, header, strict=False)
    )


def _row(number: int, cells: Sequence[Any], columns: Columns) -> Row:
    text, label, post_id = [
        None if index is None or index >= len(cells) else cells[index] for index in columns
    ]
    if isinstance(text, dict | list):
        return Row(number, id=_cell_text(post_id) or None, problem="the text is not a string")
    text = _cell_text(text)
    labels = (
        ()
        if label is None
        else tuple(filter(None, map(_cell_text, label if isinstance(label, list | tuple) else [label])))
    )
    post_id = _cell_text(post_id)
    if problem := _problem_with(text + post_id + "".join(labels)):
        return Row(number, problem=problem)
    return Row(number, text, labels, post_id or None)


def _cell_text(cell: object) -> str:
    if isinstance(cell, str):
        return cell.strip() if len(cell) <= MAX_RECORD_CHARACTERS else cell
    if cell is None or cell != cell:  # NaN, as pandas writes a blank.
        return ""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
