"""Opens a user's file, gzipped or not, as bytes or as text."""

import gzip
import io
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gmcnn.errors import UserError
from gmcnn.posts.formats import delimited

STANDARD_INPUT = "-"
SAMPLE_BYTES = 1 << 20

JSON_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030")
SPREADSHEET_ENCODINGS = (*JSON_ENCODINGS, "cp1252")  # What Excel and Notepad write in China and in the West.


def open_bytes(path: str | Path) -> io.BufferedReader:
    try:
        raw: Any = (
            io.FileIO(sys.stdin.fileno(), closefd=False) if str(path) == STANDARD_INPUT else io.FileIO(path)
        )
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    file = io.BufferedReader(raw, SAMPLE_BYTES)
    if not file.peek().startswith(b"\x1f\x8b"):
        return file
    unzipped: Any = gzip.GzipFile(fileobj=file)
    unzipped.myfileobj = file  # So that closing one closes both.
    return io.BufferedReader(unzipped, SAMPLE_BYTES)


def as_text(file: io.BufferedReader, encoding: str | None, likely: tuple[str, ...]) -> io.TextIOWrapper:
    """Bytes that do not fit the encoding become lone surrogates, so that only their row is lost."""
    import chardet

    encoding = (
        encoding
        or chardet.detect(
            file.peek(),
            max_bytes=SAMPLE_BYTES,
            include_encodings=("ascii", *likely),
            no_match_encoding="utf-8",
            compat_names=False,
        )["encoding"]
    )
    try:
        # A file that starts in ASCII may go on in anything. As UTF-8, any other bytes are at least noticed.
        return io.TextIOWrapper(
            file, "utf-8" if encoding in (None, "ascii") else encoding, errors="surrogateescape"
        )
    except LookupError as error:
        raise UserError(f"There is no encoding called {encoding!r}. Try utf-8, gb18030 or utf-16.") from error


def tab_separated(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each line's number and the cells that it fills. Blank lines are left out."""
    with as_text(open_bytes(path), None, SPREADSHEET_ENCODINGS) as lines:
        for number, cells in delimited(lines, "\t"):
            if filled := list(filter(None, map(str.strip, cells))):
                yield number, filled
