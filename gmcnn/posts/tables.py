"""Tables as people keep them: the delimiter, the sheet, and the header under its titles."""

import logging
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from gmcnn.errors import UserError
from gmcnn.posts.columns import (
    Columns,
    ReadOptions,
    comparable,
    find_columns,
    missing_columns,
    numbered_columns,
)
from gmcnn.posts.formats import Table, delimited
from gmcnn.posts.rows import Row, cell_text, make_row

log = logging.getLogger(__name__)

ROWS_SEARCHED = 30

_DELIMITERS = ",\t;|"


class Header(NamedTuple):
    place: int
    columns: Columns


def choose_delimiter(lines: list[str], options: ReadOptions, labelled: bool) -> tuple[str, bool]:
    """Also says whether the lines are surely a table, rather than a post each."""

    def fit(delimiter: str) -> tuple[bool, int]:
        """Whether the delimiter gives a header, and how many cells a row then has."""
        rows = [cells for _, cells in delimited(lines, delimiter) if cells]
        header = _find_header(rows, options, labelled)
        if header is None:
            return False, sorted(map(len, rows))[len(rows) // 4]
        # Below the first line, "like, comment, subscribe" is a post unless the next rows have its shape.
        widths = [len(cells) for cells in rows[header.place :]]
        is_sure = header.place == 0 or (widths[0] > 1 and widths[1:].count(widths[0]) > 0.8 * len(widths[1:]))
        return is_sure, widths[0]

    delimiter = max(_DELIMITERS, key=fit)
    return delimiter, fit(delimiter)[0] or fit("\t")[1] > 1 or bool(options.text_column)


def choose_sheet(sheets: dict[str, Table], options: ReadOptions, labelled: bool) -> Table:
    if options.sheet is not None:
        if options.sheet not in sheets:
            raise UserError(f"There is no sheet {options.sheet!r}. Give --sheet one of: {', '.join(sheets)}.")
        return sheets[options.sheet]
    heads = {name: list(islice(table, ROWS_SEARCHED)) for name, table in sheets.items()}
    fitting = [name for name in heads if _find_header([cells for _, cells in heads[name]], options, labelled)]
    if len(fitting) > 1:
        raise UserError(f"The sheets {', '.join(fitting)} all hold posts. Choose one with --sheet.")
    name = (fitting or list(sheets))[0]
    return chain(heads[name], sheets[name])


def table_rows(table: Table, options: ReadOptions, labelled: bool, delimiter: str = "") -> Iterator[Row]:
    """Blank rows, titles above the header and repeats of the header are not rows."""
    head = list(islice(table, ROWS_SEARCHED))
    rows = [cells for _, cells in head]
    header: list[str] = []
    if found := _find_header(rows, options, labelled):
        if titles := sum(any(map(cell_text, cells)) for cells in rows[: found.place]):
            log.info("The header is row %d; passing over %d rows above it", head[found.place][0], titles)
        header = list(map(cell_text, rows[found.place]))
        columns, head = found.columns, head[found.place + 1 :]
    elif numbered := numbered_columns(options, labelled=labelled):
        columns = numbered
    else:
        widest = max(rows[:5], key=_filled, default=[])
        raise UserError(f"There is {missing_columns(widest, options, labelled=labelled)}.")
    names = list(map(comparable, header))
    longest_name = max(map(len, header), default=0) + 1
    for number, cells in chain(head, table):
        if delimiter and len(cells) > len(header) > 0 and any(map(str.strip, cells[len(header) :])):
            if len(header) > 1:
                yield Row(
                    number,
                    problem=f"the row has more cells than the header; quote text that holds {delimiter!r}",
                )
                continue
            cells = [delimiter.join(cells)]
        row = make_row(number, cells, columns, header)
        if len(row.text) > longest_name or (
            any(map(cell_text, cells)) and list(map(comparable, cells)) != names
        ):
            yield row


def _filled(cells: Sequence[Any]) -> int:
    return sum(cell != "" for cell in cells)


def _find_header(rows: list[Sequence[Any]], options: ReadOptions, labelled: bool) -> Header | None:
    if numbered_columns(options, labelled=labelled):
        return None
    filled = list(map(_filled, rows))
    for place, cells in enumerate(rows):
        is_among_posts = max(filled) == 1 and sum(filled[:place]) > 2
        is_title = filled[place] == 1 and any(
            count > 1 and find_columns(other, options, labelled=labelled)
            for other, count in zip(rows, filled, strict=True)
        )
        if not (is_among_posts or is_title) and (columns := find_columns(cells, options, labelled=labelled)):
            return Header(place, columns)
    return None
