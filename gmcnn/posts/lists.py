"""Short sheets of labels, each with a description or a term."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gmcnn.errors import UserError
from gmcnn.posts.columns import ReadOptions, comparable
from gmcnn.posts.reader import KEEP_ALIVE, Reader
from gmcnn.posts.reading import UNREADABLE
from gmcnn.posts.rows import read_rows

_FENCE = "```"  # It ends a list that was copied from a chat.


class Entry(NamedTuple):
    number: int
    label: str
    detail: str  # Empty where its cell is.


def read_list(path: str | Path, column: str) -> list[Entry]:
    """Every row must have a label."""
    entries, has_column = [], False
    try:
        for number, reading in read_rows(path, Reader(ReadOptions(text_field="label"))):
            if reading.reason == KEEP_ALIVE or reading.text.strip() == _FENCE:
                continue
            if not reading.text.strip():
                raise UserError(
                    f"{path}: row {number} cannot be used: {reading.reason or 'it has no label'}."
                )
            detail = None
            for key in (key for key in reading.node.members if comparable(key) == column):
                has_column = True
                with suppress(*UNREADABLE):
                    detail = reading.node.child(key).text() or ""
                if detail is None:
                    raise UserError(f"{path}: the {column} in row {number} is not UTF-8.")
            entries.append(Entry(number, " ".join(reading.text.split()), (detail or "").strip()))
        if not has_column:
            raise UserError(f"{path} has no {column}s.")
    except UserError as error:
        cause = str(error).partition(" Check --")[0].partition(" Give --")[0].partition("; check --")[0]
        raise UserError(
            f"{cause.rstrip('.')}. Save it as xlsx or UTF-8 CSV, with the columns 'label' and {column!r}."
        ) from None
    return entries
