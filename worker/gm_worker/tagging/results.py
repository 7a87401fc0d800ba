"""What a post's result holds, for topics and files."""

from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any

from msgspec import Raw, Struct

from gm_worker.tagging.included import included_fields
from gm_worker.tagging.tagger import Tagged, TaskTag
from gmcnn.posts.batches import Readings


class Source(Struct, gc=False):
    topic: str
    partition: int
    offset: int
    timestamp: int | None  # The input record's, in milliseconds.


class FileSource(Struct, gc=False):
    file: str | None  # None for texts given as arguments.
    row: int


class Result(Struct, gc=False, omit_defaults=True):
    id: str | None
    tags: Sequence[TaskTag]
    source: Any
    deleted: bool = False
    fields: dict[str, Raw | None] | None = None
    reason: str | None = None
    truncated: bool = False
    post: Any = None
    explanation: Any = None


Oddity = tuple[bool, str | None, bool]  # A result's `deleted`, `reason` and `truncated`.
USUAL: Oddity = (False, None, False)


def oddities(readings: Readings, tagged: Tagged) -> dict[int, Oddity]:
    """For the few results that are not USUAL."""
    odd: dict[int, Oddity] = {row: (False, reason, False) for row, reason in tagged.reasons.items()}
    odd |= {row: (False, tagged.reasons.get(row), True) for row in tagged.truncated}
    return odd | dict.fromkeys(readings.deletes, (True, None, False))


def assemble(
    readings: Readings, tagged: Tagged, sources: Iterable[Any], included: Sequence[str]
) -> list[Result]:
    """As objects. `encoding` gives the same as JSON."""
    posts = included_fields(included, readings, tagged) if included else repeat(None)
    deleted, reason, truncated = map(repeat, USUAL)
    fields = readings.fields or repeat(None)
    results = list(map(Result, readings.ids, tagged.tags, sources, deleted, fields, reason, truncated, posts))
    for row, oddity in oddities(readings, tagged).items():
        results[row].deleted, results[row].reason, results[row].truncated = oddity
    return results
