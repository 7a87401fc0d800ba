"""Tables for a terminal, JSON Lines for a pipe. Progress goes to standard error."""

import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

if TYPE_CHECKING:
    from gmcnn.training.settings import Progress

Item = TypeVar("Item")

_SECONDS_BETWEEN_LINES = 5
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_NUMBER = re.compile(r"[\d.,%± ]*")


def is_terminal() -> bool:
    return sys.stdout.isatty()


def print_json(record: object) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(record) + b"\n")
    sys.stdout.buffer.flush()


def printable(text: str) -> str:
    """Of the same length, with nothing that a terminal would obey."""
    return _CONTROL.sub(" ", text)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[Any]], *, title: str | None = None) -> None:
    """Cells are shown as they are: a post's [brackets] are never markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    cells = [
        [
            cell if isinstance(cell, Text) else Text(printable("" if cell is None else str(cell)))
            for cell in row
        ]
        for row in rows
    ]
    table = Table(
        box=box.SIMPLE_HEAD, title=title and Text(printable(title)), title_justify="left", title_style="bold"
    )
    for column, heading in enumerate(headings):
        is_numeric = column > 0 and all(_NUMBER.fullmatch(row[column].plain) for row in cells)
        table.add_column(Text(printable(heading)), justify="right" if is_numeric else "left", overflow="fold")
    for row in cells:
        table.add_row(*row)
    Console().print(table)


def print_records(records: Iterable[dict[str, Any]]) -> None:
    if not is_terminal():
        for record in records:
            print_json(record)
    elif rows := list(records):
        print_table(
            [key.replace("_", " ").capitalize() for key in rows[0]], [list(row.values()) for row in rows]
        )


def counted(
    items: Iterable[Item], doing: str, size_of: Callable[[Item], int] | None = None
) -> Iterator[Item]:
    """Says now and then how many posts are done, for work whose end is not known."""
    count, started = 0, time.monotonic()
    every_s, ending = (1, "\r") if sys.stderr.isatty() else (_SECONDS_BETWEEN_LINES, "\n")
    due = started + every_s
    for item in items:
        yield item
        count += size_of(item) if size_of else 1
        if (size_of or not count % 1000) and (now := time.monotonic()) > due:
            due, rate = now + every_s, count / (now - started)
            print(f"{doing}: {count:,} posts, {rate:,.0f} a second", end=ending, file=sys.stderr, flush=True)
    if ending == "\r" and due > started + every_s:
        print(file=sys.stderr)


@contextmanager
def progress_bar() -> Iterator["Progress"]:
    """A bar on a terminal; elsewhere a line as each step begins, and now and then during a long one."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(
        *columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("Starting", total=1)

        shown_at = 0.0

        def show(doing: str, share: float) -> None:
            nonlocal shown_at
            if is_new := doing != bar.tasks[0].description:
                bar.reset(task, description=doing)
            if not console.is_terminal and (is_new or time.monotonic() - shown_at > _SECONDS_BETWEEN_LINES):
                shown_at = time.monotonic()
                print(doing if is_new else f"{doing}: {share:.0%}", file=sys.stderr, flush=True)
            bar.update(task, completed=share)

        yield show
