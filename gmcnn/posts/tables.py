"""Tables as people keep them: the delimiter, the sheet, and the header under its titles.

Each row becomes a JSON object, and so is read as the same object would be on a topic.
"""

import json
import logging
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain, count, islice
from typing import Any, NamedTuple

import msgspec

from gmcnn.errors import UserError
from gmcnn.posts.columns import ReadOptions, comparable, is_plain, listed, rivalry, usual_keys
from gmcnn.posts.formats import Cells, Table, delimited

log = logging.getLogger(__name__)

ROWS_SEARCHED = 30
FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]")  # A CSV marks such a cell as text with an apostrophe.

_DELIMITERS = ",\t;|"
_encode = msgspec.json.Encoder().encode


class Message(NamedTuple):
    """A row of a file, as the reader takes it."""

    number: int  # Its line, its row in the sheet, or its place in the array.
    content: bytes
    fault: str | None = None  # Then only its id is read.

    @classmethod
    def of(cls, number: int, content: str | Mapping[str, Any], fault: str | None = None) -> "Message":
        if not isinstance(content, str):
            try:
                return cls(number, _encode(content), fault)
            except UnicodeError:
                content = json.dumps(content, ensure_ascii=False)
        # Bytes that did not fit the file's encoding come back, for the reader to reject.
        return cls(number, content.encode(errors="surrogateescape"), fault)


def plain(cell: object, encoding: str = "utf-8") -> Any:
    """A cell as JSON can hold it. Numbers and times become the text that a person would see."""
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, bytes):
        return cell.decode(encoding, "surrogateescape")
    if isinstance(cell, dict):
        return {str(key): plain(value, encoding) for key, value in cell.items()}
    if isinstance(cell, Collection):
        return [plain(item, encoding) for item in cell]
    if cell is None or cell != cell:  # NaN, as pandas writes a blank.
        return None
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() and cell < 2**53 else cell)


def choose_delimiter(lines: list[str], options: ReadOptions) -> str:
    def fit(delimiter: str) -> tuple[bool, int]:
        """Whether the delimiter gives a header, and how many cells a row then has."""
        rows = _filled_rows(lines, delimiter)
        place = _find_header(rows, options)
        return (False, sorted(map(len, rows))[len(rows) // 4]) if place is None else (True, len(rows[place]))

    return max(_DELIMITERS, key=fit)


def is_table(lines: list[str], delimiter: str, options: ReadOptions) -> bool:
    """For a file whose name does not say. The alternative is a post a line."""
    rows = _filled_rows(lines, delimiter)
    place = _find_header(rows, options)
    header, *below = rows[place or 0 :]
    is_even = len(header) > 1 and sum(len(cells) == len(header) for cells in below) > 0.8 * len(below) > 0
    if place is not None:
        names = tuple(header)
        is_named = (
            is_plain(usual_keys(names, "text")[0], "text")
            or usual_keys(names, "id")
            or usual_keys(names, "label")
        )
        if is_named and (place == 0 or is_even):
            return True
    has_numbers = below and any(
        all(len(row) > 1 and row[end].strip().isdecimal() for row in below) for end in (0, -1)
    )
    is_lone_name = place == 0 and len(header) == 1
    if (
        has_numbers
        or is_lone_name
        or (is_even and (place is not None or delimiter == "\t" or len(below) >= 8))
    ):
        raise UserError(
            f"This could be a table, with {delimiter!r} between its cells, or a post on each line. "
            "For a table, give --text-column a name, or a number from 1 if there is no header. "
            "Otherwise give --format text."
        )
    return False


def choose_sheet(sheets: dict[str, Table], options: ReadOptions) -> tuple[str, Table]:
    if options.sheet is not None:
        if options.sheet not in sheets:
            raise UserError(f"There is no sheet {options.sheet!r}. Give --sheet one of: {', '.join(sheets)}.")
        return options.sheet, sheets[options.sheet]
    heads = {name: list(islice(table, ROWS_SEARCHED)) for name, table in sheets.items()}
    filled = [name for name in heads if any(cell != "" for _, cells in heads[name] for cell in cells)]
    fitting = [name for name in filled if _find_header(_texts(heads[name]), options) is not None] or filled
    if len(fitting) > 1:
        raise UserError(
            f"The sheets {', '.join(fitting)} could each hold the posts. Choose one with --sheet."
        )
    name = (fitting or list(sheets))[0]
    return name, chain(heads[name], sheets[name])


def table_messages(table: Table, options: ReadOptions, delimiter: str = "") -> Iterator[Message]:
    """Blank rows, titles above the header and repeats of the header are not rows."""
    head = list(islice(table, ROWS_SEARCHED))
    rows = _texts(head)
    place = _find_header(rows, options)
    header = [] if place is None else rows[place]
    if place is not None:
        if titles := sum(map(any, rows[:place])):
            log.info("The header is row %d; passing over %d rows above it", head[place][0], titles)
        head, rows = head[place + 1 :], rows[place + 1 :]
    names = _name_columns(header, rows, options)
    text, width = _check_columns(names, options), len(names)
    takes_the_rest = delimiter and text == width - 1 and (width == 1 or not header)
    if takes_the_rest and width > 1 and any(any(cells[width:]) for cells in rows):
        log.warning(
            "Some rows have more cells than others; all from column %d on is taken as the text", width
        )
    for number, cells in chain(head, table):
        if takes_the_rest and len(cells) > width:
            cells = [*cells[:text], _rest(cells, text, delimiter)]
        values = [*map(str.strip if delimiter else plain, cells), *[""] * (width - len(cells))]
        if isinstance(cells, Cells) and "'" in cells.line:
            values = [
                value[1:] if value[:1] == "'" and FORMULA.match(value, 1) else value for value in values
            ]
        if not any(values) or _repeats(values, header, text):
            continue
        if delimiter and any(values[width:]):
            fault = f"the row has more cells than the others; quote text that holds {delimiter!r}"
            yield Message.of(number, dict(zip(names[:text], values, strict=False)), fault)
        else:
            yield Message.of(number, dict(zip(names, values, strict=False)))


def _rest(cells: Sequence[str], first: int, delimiter: str) -> str:
    """The cells from `first` on as one text, with its spaces unless quotes are in the way."""
    if isinstance(cells, Cells) and '"' not in cells.line:
        return cells.line.split(delimiter, first)[-1].strip().rstrip(delimiter)
    return delimiter.join(cells[first:]).rstrip(delimiter)


def _repeats(values: list[Any], header: list[str], text: int) -> bool:
    is_alike = len(values) == len(header) and len(values[text] or "") <= len(header[text]) + 1
    return is_alike and list(map(comparable, values)) == list(map(comparable, header))


def _name_columns(header: list[str], rows: list[list[str]], options: ReadOptions) -> list[str]:
    """With no header and no numbers, the likeliest row, for the error to show."""
    if (text := _text_number(options)) is not None:
        if rows and len(rows[0]) > 1 and rows[0] == list(map(str, range(len(rows[0])))):
            raise UserError(
                "The first row numbers the columns from 0, and options count from 1. Remove that row."
            )
        # A row that is wider than the others has a delimiter in its text.
        widths = [len(cells) for cells in rows if len(cells) > text and any(cells)]
        return list(map(str, range(1, (len(header) or min(widths, default=0)) + 1)))
    return _header_names(header, options) if header else max(rows[:5], key=_filled, default=[])


def _header_names(header: list[str], options: ReadOptions) -> list[str]:
    """Spelled as the options spell them. A repeated name gets a number, so that it hides nothing."""
    given = {comparable(path): path for path in (*options.paths(), *options.label_fields)}
    names: list[str] = []
    for cell in header:
        name = given.get(comparable(cell), cell)
        if name in names and (
            name in given.values() or usual_keys((name,), "text") or usual_keys((name,), "label")
        ):
            raise UserError(f"Two columns are called {name!r}. Rename one.")
        names.append(
            next(new for new in chain([name], (f"{name} {n}" for n in count(2))) if new not in names)
        )
    return names


def _check_columns(names: list[str], options: ReadOptions) -> int:
    """Returns the place of the text's column."""
    for path, option in (options.paths() | dict.fromkeys(options.label_fields, "--label-column")).items():
        if not _named(names, path):
            raise UserError(f"There is no column {path!r} among {listed(names)}. Check {option}.")
    found = _text_columns(names, options)
    if not found:
        raise UserError(
            f"There is no text column among {listed(names)}. Give --text-column a name, or a number from 1 "
            "if there is no header. If each line is a post, give --format text."
        )
    if len(found) > 1:
        raise UserError(f"The columns {rivalry(found, 'text')}.")
    return names.index(found[0])


def _named(cells: Sequence[str], path: str) -> list[str]:
    """The column that a path names, or in whose JSON it begins."""
    for wanted in (path, path.partition(".")[0]):
        if found := [cell for cell in cells if comparable(cell) == comparable(wanted)]:
            return found
    return []


def _text_columns(cells: Sequence[str], options: ReadOptions) -> list[str]:
    return _named(cells, options.text_field) if options.text_field else usual_keys(tuple(cells), "text")


def _text_number(options: ReadOptions) -> int | None:
    return int(options.text_field) - 1 if options.text_field and options.text_field.isdecimal() else None


def _find_header(rows: list[list[str]], options: ReadOptions) -> int | None:
    if (number := _text_number(options)) is not None:  # A header is then no post, and no more.
        return 0 if rows and usual_keys(tuple(rows[0][number : number + 1]), "text") else None
    filled = list(map(_filled, rows))
    places = [place for place, cells in enumerate(rows) if _text_columns(cells, options)]
    # One cell alone is a title if a wider header follows, and a post if several such rows come before it.
    wide = [place for place in places if filled[place] > 1]
    narrow = [place for place in places if sum(filled[:place]) <= 2]
    return next(iter(wide or narrow), None)


def _texts(head: list[tuple[int, Sequence[Any]]]) -> list[list[str]]:
    return [[str(plain(cell) or "") for cell in cells] for _, cells in head]


def _filled_rows(lines: list[str], delimiter: str) -> list[list[str]]:
    return [cells for cells in _texts(list(delimited(lines, delimiter))) if any(cells)] or [[]]


def _filled(cells: Sequence[str]) -> int:
    return sum(map(bool, cells))
