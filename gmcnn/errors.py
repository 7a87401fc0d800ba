"""The one exception that users are meant to read."""

from collections.abc import Iterator
from contextlib import contextmanager


class UserError(Exception):
    """A problem that the user can fix. The message is one line: the cause, then the remedy."""


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turns a missing optional package into the line that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise UserError(
            f"{purpose} needs the package {error.name}. "
            f'In your gm-worker checkout, run: pip install ".[{extra}]"'
        ) from error
