"""Checks on a file that a command is about to write."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from gmcnn.errors import UserError


def check_output(option: str, path: Path, *inputs: str | Path | None) -> None:
    """Before the slow part. An input of "-" is whatever file standard input was opened on."""
    if not path.parent.is_dir():
        raise UserError(f"There is no folder {path.parent}. Create it, or change {option}.")
    for source in filter(None, inputs):
        with suppress(OSError):  # One of them does not exist yet.
            if os.path.samestat(
                path.stat(), os.fstat(sys.stdin.fileno()) if source == "-" else Path(source).stat()
            ):
                raise UserError(f"{option} would overwrite the input, {path}. Choose another name.")
