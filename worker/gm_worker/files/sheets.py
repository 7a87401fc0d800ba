"""Writes rows as CSV or xlsx that Excel opens intact, or as JSON Lines."""

import csv
import io
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from gmcnn.errors import UserError
from gmcnn.posts.tables import FORMULA

Cell = str | float | None

SHEET_KINDS = (".csv", ".xlsx", ".jsonl")

_SHEET_ROWS = 1_048_576
_WIDTHS = {"id": 22, "text": 70, "label": 16}
_NUMBER_OR_DATE = re.compile(r"[+-]\d+(\.\d+)?|[\d.$(][\d\s.,:/%()eE+\-年月日]*|true|false", re.IGNORECASE)


def check_kind(path: Path, kinds: Sequence[str] = SHEET_KINDS) -> None:
    if path.suffix.lower() not in kinds:
        raise UserError(f"--out cannot write {path.name}. End the name in one of: {', '.join(kinds)}.")


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """The file appears only once it is whole. Its draft has no name, so that no post is ever left behind."""
    with tempfile.TemporaryFile(dir=path.parent) as draft:
        yield draft
        draft.seek(0)
        copy = path.with_name(f"{path.name}.partial")
        try:
            with copy.open("wb") as file:
                shutil.copyfileobj(draft, file)
            copy.replace(path)
        finally:
            copy.unlink(missing_ok=True)


def write_sheet(
    path: Path, header: Sequence[str], rows: Iterable[Sequence[Cell]], *, labels: Sequence[str] = ()
) -> None:
    """In a workbook, the column `label` offers `labels` in a drop-down list."""
    with whole_file(path) as draft:
        if path.suffix.lower() == ".jsonl":
            draft.writelines(msgspec.json.encode(dict(zip(header, row, strict=True))) + b"\n" for row in rows)
        elif path.suffix.lower() == ".csv":
            _write_csv(draft, chain([header], rows))
        else:
            _write_xlsx(draft, header, iter(rows), labels)


def _write_csv(draft: BinaryIO, rows: Iterator[Sequence[Cell]]) -> None:
    file = io.TextIOWrapper(draft, "utf-8-sig", "replace", newline="")
    csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_as_text, row) for row in rows)
    file.detach()


def _as_text(cell: Cell) -> Cell:
    """A tab stops Excel rounding an id or seeing a date; an apostrophe stops a formula."""
    if not isinstance(cell, str):
        return cell
    if _NUMBER_OR_DATE.fullmatch(cell):
        return cell + "\t"
    return "'" + cell if FORMULA.match(cell) else cell


def _write_xlsx(
    draft: BinaryIO, header: Sequence[str], rows: Iterator[Sequence[Cell]], labels: Sequence[str]
) -> None:
    import xlsxwriter

    # xlsxwriter keeps its sheets in named files. Only this user can open their folder.
    with (
        tempfile.TemporaryDirectory(prefix="gm-worker-") as scratch,
        xlsxwriter.Workbook(draft, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}) as book,
    ):
        for first in rows:  # A full sheet goes on in the next.
            sheet = book.add_worksheet()
            sheet.freeze_panes(1, 0)
            for column, name in enumerate(header):
                wraps = book.add_format({"text_wrap": True}) if name == "text" and "label" in header else None
                sheet.set_column(column, column, _WIDTHS.get(name, len(name) + 6), wraps)
            last = _fill(sheet, chain([header, first], islice(rows, _SHEET_ROWS - 2)))
            if labels:  # Other labels may still be typed.
                choices = {
                    "validate": "list",
                    "source": f"=choices!$A$1:$A${len(labels)}",
                    "show_error": False,
                }
                sheet.data_validation(1, header.index("label"), last, header.index("label"), choices)
        if labels and book.worksheets():
            sheet = book.add_worksheet("choices")
            sheet.hide()
            _fill(sheet, ([label] for label in labels))


def _fill(sheet: Any, rows: Iterable[Sequence[Cell]]) -> int:
    """Returns the last row's number."""
    for number, row in enumerate(rows):
        for column, cell in enumerate(row):
            if isinstance(cell, str) and cell:
                # xlsxwriter would take <r>...</r> for its own rich-text markup.
                sheet.write_string(number, column, cell + " " * cell.endswith("</r>"))
            elif isinstance(cell, int | float):
                sheet.write_number(number, column, cell)
    return number
