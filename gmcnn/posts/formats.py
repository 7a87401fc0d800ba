"""Splits each kind of file into numbered records: a table's cells, or one JSON value's text."""

import csv
import io
import json
import re
import zipfile
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, BinaryIO, TextIO

from gmcnn.errors import UserError, needs_extra

MAX_RECORD_CHARACTERS = 1 << 20
MAX_WORKBOOK_BYTES = 1 << 30

Table = Iterator[tuple[int, Sequence[Any]]]

_MAX_LINES_IN_A_ROW = 500
_BETWEEN_VALUES = re.compile(r"[\s,]*")
_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)")


def bounded_lines(text: TextIO, *, first: str) -> Iterator[str]:
    """`first`, then the rest. A line over the limit is cut just past it, for its reader to refuse."""
    line = first
    while line:
        yield line
        while len(line) > MAX_RECORD_CHARACTERS and not line.endswith("\n"):
            line = text.readline(MAX_RECORD_CHARACTERS + 1)
        line = text.readline(MAX_RECORD_CHARACTERS + 1)


def delimited(lines: Iterable[str], delimiter: str) -> Table:
    """A quote that does not close properly is text, as in a TSV of tweets; it swallows no rows."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_CHARACTERS + 1))
    source, taken, put_back = iter(lines), list[str](), deque[str]()

    def feed() -> Iterator[str]:
        while line := put_back.popleft() if put_back else next(source, ""):
            taken.append(line)
            if len(taken) > _MAX_LINES_IN_A_ROW:
                raise csv.Error
            yield line

    number = 1
    while True:
        try:
            for cells in csv.reader(feed(), delimiter=delimiter, strict=True, skipinitialspace=True):
                if len(taken) > 1 and {line.count("\t") for line in taken} == {len(cells) - 1} != {0}:
                    raise csv.Error  # Each line is a whole row: two stray quotes only happened to pair up.
                yield number, cells
                number += len(taken)
                taken.clear()
            return
        except csv.Error:
            yield number, taken[0].rstrip("\n").split(delimiter)
            number += 1
            put_back.extendleft(reversed(taken[1:]))
            taken.clear()


def fasttext_table(lines: Iterable[str]) -> Table:
    yield 0, ("text", "label")
    for number, line in enumerate(lines, 1):
        yield number, (_FASTTEXT_LABEL.sub("", line), _FASTTEXT_LABEL.findall(line)) if line.strip() else ()


def json_values(pieces: Iterator[str]) -> Iterator[tuple[int, str]]:
    """The items of one array, or a series of indented objects, holding only a few at a time."""
    buffer = _take(pieces).lstrip()
    in_array, number = buffer.startswith("["), 1
    at, decode = int(in_array), json.JSONDecoder(parse_int=str).raw_decode
    while True:
        if len(buffer) - at <= MAX_RECORD_CHARACTERS and (more := _take(pieces)):
            buffer, at = buffer[at:] + more, 0
        at = _BETWEEN_VALUES.match(buffer, at).end()  # type: ignore[union-attr]
        if buffer[at : at + 1] == ("]" if in_array else "") and not buffer[at + 1 :].strip():
            return
        try:
            end = decode(buffer, at)[1]
        except (ValueError, RecursionError) as error:
            cause = error.msg if isinstance(error, json.JSONDecodeError) else "nested too deeply"
            raise UserError(
                f"Item {number} is not valid JSON ({cause}), or is over "
                f"{MAX_RECORD_CHARACTERS:,} characters. "
                "Mend it, or save the file as JSON Lines, where a bad line costs only itself."
            ) from error
        yield number, buffer[at:end]
        at, number = end, number + 1


def _take(pieces: Iterator[str]) -> str:
    """More than a record's worth, unless the file ends first."""
    taken = ""
    while len(taken) <= MAX_RECORD_CHARACTERS and (piece := next(pieces, "")):
        taken += piece
    return taken


def sheets(file: BinaryIO) -> dict[str, Table]:
    """Each visible sheet of an xlsx, xls or ods workbook."""
    import python_calamine as calamine

    def read(name: str) -> Table:
        try:
            yield from enumerate(
                workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False), 1
            )
        except calamine.CalamineError as error:
            raise UserError(f"The sheet {name} is damaged ({error}). Save the workbook again.") from error

    content = io.BytesIO(file.read(MAX_WORKBOOK_BYTES + 1))
    try:
        parts = zipfile.ZipFile(content).infolist() if zipfile.is_zipfile(content) else []
        if max(len(content.getbuffer()), sum(part.file_size for part in parts)) > MAX_WORKBOOK_BYTES:
            raise UserError("The workbook unpacks to more than 1 GiB. Save it as CSV.")
        content.seek(0)
        workbook = calamine.CalamineWorkbook.from_filelike(content)
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        raise UserError(
            f"The workbook cannot be opened ({error}). Save it again, with no password."
        ) from error
    visible = calamine.SheetVisibleEnum.Visible
    return {sheet.name: read(sheet.name) for sheet in workbook.sheets_metadata if sheet.visible == visible}


def parquet_table(file: BinaryIO) -> Table:
    with needs_extra("parquet", "Reading Parquet"):
        import pyarrow
        import pyarrow.parquet

    try:
        parquet = pyarrow.parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        yield 0, parquet.schema_arrow.names
        batches = parquet.iter_batches(4096, use_threads=False)
        rows = (zip(*(column.to_pylist() for column in batch.columns), strict=True) for batch in batches)
        yield from enumerate(chain.from_iterable(rows), 1)
    except pyarrow.ArrowException as error:
        raise UserError(f"The Parquet file cannot be read ({error}). Export it again.") from error
