"""One row of a user's file. A row that cannot be used says why; none is dropped."""

import re
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from gmcnn.posts.columns import Columns
from gmcnn.posts.formats import MAX_RECORD_CHARACTERS

_UNDECODED = re.compile("[\udc80-\udcff]")


class Row(NamedTuple):
    number: int  # Its line, its row in the sheet, or its place in the array.
    text: str = ""
    labels: tuple[str, ...] = ()
    id: str | None = None
    problem: str | None = None
    header: Sequence[Any] = ()
    cells: Sequence[Any] = ()

    @staticmethod
    def of(number: int, text: object, label: object = None) -> "Row":
        return make_row(number, (text, label), Columns(0, 1, None))

    def by_column(self) -> dict[str, str]:
        return dict(zip(map(cell_text, self.header), map(cell_text, self.cells), strict=False))


def make_row(number: int, cells: Sequence[Any], columns: Columns, header: Sequence[Any] = ()) -> Row:
    text, label, post_id = [
        None if index is None or index >= len(cells) else cells[index] for index in columns
    ]
    if isinstance(text, dict | list):
        return Row(number, problem="the text is not a string")
    is_single = label is None or isinstance(label, str | bytes | dict) or not isinstance(label, Collection)
    labels: Any = [label] if is_single else label
    values = [cell_text(text), cell_text(post_id), *filter(None, map(cell_text, labels))]
    joined = "".join(values)
    if problem := problem_with(joined):
        return Row(number, problem=problem)
    if not _is_encodable(joined):  # Half of an emoji, from a JSON escape.
        values = [value.encode(errors="ignore").decode() for value in values]
    return Row(number, values[0], tuple(values[2:]), values[1] or None, None, header, cells)


def problem_with(text: str) -> str | None:
    if len(text) > MAX_RECORD_CHARACTERS:
        return f"the row is over {MAX_RECORD_CHARACTERS:,} characters"
    if not _is_encodable(text) and _UNDECODED.search(text):
        return "the row does not fit the file's encoding; try --encoding"
    return None


def _is_encodable(text: str) -> bool:
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True


def cell_text(cell: object) -> str:
    if isinstance(cell, str):
        return cell.strip() if len(cell) <= MAX_RECORD_CHARACTERS else cell
    if cell is None or cell != cell:  # NaN, as pandas writes a blank.
        return ""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
