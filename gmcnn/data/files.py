"""Opens a user's file, gzipped or not, as bytes or as text."""

import gzip
import io
import logging
import sys
from pathlib import Path
from typing import Any, TextIO

from gmcnn.errors import UserError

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
    if encoding is None:
        from charset_normalizer import from_bytes

        whole_lines = file.peek().rpartition(b"\n")[0] or file.peek()
        match = from_bytes(whole_lines, cp_isolation=likely, threshold=1, preemptive_behaviour=False).best()
        encoding = match.encoding.replace("_", "-") if match else "utf-8"
    try:
        text = io.TextIOWrapper(file, encoding, errors="surrogateescape")
    except LookupError as error:
        raise UserError(f"There is no encoding called {encoding!r}. Try utf-8, gb18030 or utf-16.") from error
    log.info("Reading %s as %s", name, encoding)
    return text
