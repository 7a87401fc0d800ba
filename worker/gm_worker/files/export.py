"""`predict --out`: results as CSV or xlsx that Excel opens intact, or as JSON Lines."""

import csv
import io
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO

import msgspec

from gm_worker.files.prediction import Predictions
from gmcnn.errors import UserError

Cell = str | float | None

_SHEET_ROWS = 1_048_576
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]")
_NUMBER_OR_DATE = re.compile(r"[\d.$(][\d\s.,:/%()eE+\-年月日]*|true|false", re.IGNORECASE)


def check_export(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".xlsx", ".jsonl"):
        raise UserError(f"--out cannot write {path.name}. End the name in .csv, .xlsx or .jsonl.")


def write_json_lines(batches: Iterable[Predictions], file: BinaryIO) -> None:
    encoder = msgspec.json.Encoder()
    for batch in batches:
        file.write(encoder.encode_lines(batch.results))
        file.flush()


def export(path: Path, batches: Iterable[Predictions], *, tasks: Sequence[str], kept: Sequence[str]) -> None:
    """The file appears only once it is whole."""
    header: list[Cell] = [
        "row",
        "id",
        "text",
        *chain(*((task, f"{task} score") for task in tasks)),
        *kept,
        "reason",
    ]
    # The draft has no name, so that no post is left behind however the process ends.
    with tempfile.TemporaryFile(dir=path.parent) as draft:
        if path.suffix.lower() == ".jsonl":
            write_json_lines(batches, draft)
        else:
            write = _write_csv if path.suffix.lower() == ".csv" else _write_xlsx
            write(draft, header, _rows(batches, tasks))
        draft.seek(0)
        _publish(draft, path)


def _publish(draft: BinaryIO, path: Path) -> None:
    copy = path.with_name(f"{path.name}.partial")
    try:
        with copy.open("wb") as file:
            shutil.copyfileobj(draft, file)
        copy.replace(path)
    finally:
        copy.unlink(missing_ok=True)


def _rows(batches: Iterable[Predictions], tasks: Sequence[str]) -> Iterator[list[Cell]]:
    for batch in batches:
        for result, text in zip(*batch, strict=True):
            row: list[Cell] = [result.source.row, result.id, text]
            for task in tasks:
                own = [tag for tag in result.tags if tag.task == task]
                scores = own[0].score if len(own) == 1 else "; ".join(str(tag.score) for tag in own)
                row += ["; ".join(tag.label for tag in own), scores]
            row += map(_field_text, (result.fields or {}).values())
            yield [*row, "deleted" if result.deleted else result.reason]


def _field_text(value: msgspec.Raw | None) -> str | None:
    text = value and str(value, "utf-8")
    return msgspec.json.decode(text) if text and text.startswith('"') else text or None


def _write_csv(draft: BinaryIO, header: list[Cell], rows: Iterator[list[Cell]]) -> None:
    file = io.TextIOWrapper(draft, "utf-8-sig", "replace", newline="")
    csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerows(
        map(_as_text, row) for row in chain([header], rows)
    )
    file.detach()


def _as_text(cell: Cell) -> Cell:
    """An apostrophe stops a formula; a tab stops Excel rounding an id or seeing a date."""
    if not isinstance(cell, str):
        return cell
    if _FORMULA.match(cell):
        return "'" + cell
    return cell + "\t" if _NUMBER_OR_DATE.fullmatch(cell) else cell


def _write_xlsx(draft: BinaryIO, header: list[Cell], rows: Iterator[list[Cell]]) -> None:
    import xlsxwriter

    # xlsxwriter keeps its sheets in named files. Only this user can open their folder.
    with (
        tempfile.TemporaryDirectory(prefix="gm-worker-") as scratch,
        xlsxwriter.Workbook(
            draft, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
        ) as workbook,
    ):
        for first in rows:  # A full sheet goes on in the next.
            sheet = workbook.add_worksheet()
            sheet.freeze_panes(1, 0)
            sheet.set_column(1, 1, 22)
            sheet.set_column(2, 2, 70)
            for number, row in enumerate(chain([header, first], islice(rows, _SHEET_ROWS - 2))):
                for column, cell in enumerate(row):
                    if isinstance(cell, str) and cell:
                        # xlsxwriter would take <r>...</r> for its own rich-text markup.
                        sheet.write_string(number, column, cell + " " * cell.endswith("</r>"))
                    elif isinstance(cell, int | float):
                        sheet.write_number(number, column, cell)
