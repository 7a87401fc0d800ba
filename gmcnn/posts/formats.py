"""Splits each kind of file into numbered pieces: a row's cells, or one JSON value's text."""

import csv
import io
import json
import re
import zipfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, BinaryIO

from gmcnn.errors import UserError, needs_extra
from gmcnn.posts.columns import MAX_VALUE_BYTES

MAX_WORKBOOK_BYTES = 1 << 30

Table = Iterator[tuple[int, Sequence[Any]]]

_MAX_LINES_IN_A_ROW = 500
_READ_AHEAD = 1 << 20
_BETWEEN_VALUES = re.compile(r"[\s,;]*")
_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)")


class Cells(list[str]):
    line: str  # As it was written, with its spaces.


def delimited(lines: Iterable[str], delimiter: str, doubts: list[range] | None = None) -> Table:
    """A quote that does not close properly is text, as in a TSV of tweets; it swallows no rows.

    `doubts` gains the lines of each row that may be several, joined by two stray quotes.
    """
    csv.field_size_limit(max(csv.field_size_limit(), MAX_VALUE_BYTES))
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
                if len(taken) > 1 and min(line.count(delimiter) for line in taken) >= len(cells) - 1 > 0:
                    if delimiter == "\t":  # Posts seldom hold tabs, so each line is a row of its own.
                        raise csv.Error
                    if doubts is not None:
                        doubts.append(range(number, number + len(taken)))
                row = Cells(cells)
                row.line = "".join(taken)
                yield number, row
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


def json_values(start: str, read: Callable[[int], str]) -> Iterator[tuple[int, str]]:
    """The items of arrays, or a series of objects, holding only a few at a time. `read` gives more text."""
    buffer, at, number, in_array = start, 0, 1, False
    decode = json.JSONDecoder(parse_int=str, parse_float=str).raw_decode
    while True:
        at = _BETWEEN_VALUES.match(buffer, at).end()  # type: ignore[union-attr]
        if buffer.startswith("]" if in_array else "[", at):
            at, in_array = at + 1, not in_array
            continue
        try:
            end = decode(buffer, at)[1]
        except RecursionError:
            raise _invalid(number, "nested too deeply") from None
        except json.JSONDecodeError as error:
            size = len(buffer) - at
            is_cut_short = error.msg.startswith("Unterminated") or error.pos > len(buffer) - 20
            if is_cut_short and size <= MAX_VALUE_BYTES and (more := read(max(size, _READ_AHEAD))):
                buffer, at = buffer[at:] + more, 0
                continue
            if size or in_array:
                raise _invalid(number, "over 256 MiB" if size > MAX_VALUE_BYTES else error.msg) from None
            return
        yield number, buffer[at:end]
        at, number = end, number + 1


def _invalid(number: int, cause: str) -> UserError:
    return UserError(
        f"Item {number} is not valid JSON ({cause}). Mend it, or save the file as JSON Lines, where a "
        "bad line costs only itself. If each line is a post, give --format text."
    )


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
            f"The workbook cannot be opened ({error}). Save it again, with no password; "
            "if this is an archive, unpack it."
        ) from error
    visible = calamine.SheetVisibleEnum.Visible
    return {sheet.name: read(sheet.name) for sheet in workbook.sheets_metadata if sheet.visible == visible}


def parquet_rows(file: BinaryIO) -> Iterator[dict[str, Any]]:
    with needs_extra("parquet", "Reading Parquet"):
        import pyarrow
        import pyarrow.parquet

    def in_microseconds(kind: Any) -> Any:
        """Python's times hold no nanoseconds."""
        if pyarrow.types.is_struct(kind):
            return pyarrow.struct([field.with_type(in_microseconds(field.type)) for field in kind])
        if pyarrow.types.is_list(kind) or pyarrow.types.is_large_list(kind):
            return pyarrow.large_list(in_microseconds(kind.value_type))
        if getattr(kind, "unit", None) != "ns":
            return kind
        return pyarrow.timestamp("us", kind.tz) if pyarrow.types.is_timestamp(kind) else pyarrow.int64()

    try:
        parquet = pyarrow.parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        schema = pyarrow.schema(in_microseconds(pyarrow.struct(parquet.schema_arrow)))
        batches = parquet.iter_batches(4096, use_threads=False)
        yield from chain.from_iterable(batch.cast(schema, safe=False).to_pylist() for batch in batches)
    except pyarrow.ArrowException as error:
        raise UserError(f"The Parquet file cannot be read ({error}). Export it again.") from error
