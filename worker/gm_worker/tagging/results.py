"""A post's result, assembled in one place for topics and files."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import repeat
from typing import Any, Generic, TypeVar

from msgspec import Raw, Struct

from gm_worker.tagging.included import included_fields
from gm_worker.tagging.tagger import Tagged
from gmcnn.posts.batches import Readings

AnyTag = TypeVar("AnyTag")  # A TaskTag, or its JSON as Raw.
Value = TypeVar("Value")


class Source(Struct, gc=False):
    topic: str
    partition: int
    offset: int
    timestamp: int | None  # The input record's, in milliseconds.


class FileSource(Struct, gc=False):
    file: str | None  # None for texts given as arguments.
    row: int


class Result(Struct, Generic[AnyTag], gc=False, omit_defaults=True):
    id: str | None
    tags: Sequence[AnyTag]
    source: Any
    deleted: bool = False
    fields: dict[str, Raw | None] | None = None
    reason: str | None = None
    truncated: bool = False
    post: Any = None
    explanation: Any = None


def assemble(
    readings: Readings, tagged: Tagged, sources: Iterable[Any], included: Sequence[str]
) -> Iterator[Result]:
    """Lazily, so that a caller who encodes each result at once reuses the memory of the last."""
    count, deletes = len(readings.ids), dict.fromkeys(readings.deletes, True)
    return map(
        Result,
        readings.ids,
        tagged.tags,
        sources,
        _column(deletes, False, count),
        readings.fields or repeat(None),
        _column(tagged.reasons | dict.fromkeys(deletes), None, count),
        _column(dict.fromkeys(tagged.truncated, True), False, count),
        included_fields(included, readings, tagged) if included else repeat(None),
    )


def _column(exceptions: Mapping[int, Value], usual: Value, count: int) -> list[Value]:
    column = [usual] * count
    for place, value in exceptions.items():
        column[place] = value
    return column
