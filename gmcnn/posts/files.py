"""Opens a user's file, gzipped or not, as bytes or as text."""

import gzip
import io
import logging
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from gmcnn.errors import UserError
from gmcnn.posts.formats import delimited

log = logging.getLogger(__name__)

STANDARD_INPUT = "-"
SAMPLE_BYTES = 1 << 20

# What Excel and Notepad write in China and in the West.
SPREADSHEET_ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252"]
JSON_ENCODINGS = ["utf_8", "utf_16", "gb18030"]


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


def as_text(file: io.BufferedReader, name: str, *, encoding: str | None, likely: list[str]) -> TextIO:
    """Bytes that do not fit the encoding become lone surrogates, so that only their row is lost."""
    encoding = encoding or _detect(file.peek(), likely)
    try:
        text = io.TextIOWrapper(file, encoding, errors="surrogateescape")
    except LookupError as error:
        raise UserError(f"There is no encoding called {encoding!r}. Try utf-8, gb18030 or utf-16.") from error
    log.info("Reading %s as %s", name, encoding)
    return text


def tab_separated(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each line's number and the cells that it fills. Blank lines are left out."""
    with as_text(open_bytes(path), str(path), encoding=None, likely=SPREADSHEET_ENCODINGS) as lines:
        for number, cells in delimited((line.removeprefix("\ufeff") for line in lines), "\t"):
            if filled := list(filter(None, map(str.strip, cells))):
                yield number, filled


def _detect(sample: bytes, likely: list[str]) -> str:
    from charset_normalizer import from_bytes

    end = sample.rfind(b"\n")
    lines = sample[: end + end % 2] if end > 0 else sample  # An even length, for UTF-16.
    # One character cut in half would make the library rule out UTF-8, and misread every other row.
    text = lines.decode("utf-8", "ignore")
    size = len(text.encode())
    if size - len(text) > 10 * (len(lines) - size):
        return "utf-8"
    match = from_bytes(lines, cp_isolation=likely, threshold=1, preemptive_behaviour=False).best()
    return match.encoding.replace("_", "-") if match else "utf-8"
