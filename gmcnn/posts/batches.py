"""A batch of messages, read into columns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from gmcnn.posts.columns import ReadOptions
from gmcnn.posts.flat_batches import FlatBatchReader, as_posts
from gmcnn.posts.reader import Reader
from gmcnn.posts.reading import Delete, Post, Reading, Reject


@dataclass
class Readings:
    """What gives a result, in order, and the messages that give none."""

    ids: list[str | None]
    texts: list[str]
    languages: list[str | None] | None = None
    platforms: list[str | None] | None = None
    posts: Iterable[Reading] = ()  # For details that few need. It can be read only once.
    fields: list[dict[str, Any]] | None = None  # Only with --keep.
    deletes: list[int] = field(default_factory=list)  # Places in the columns.
    rows: list[int] | None = None  # Each one's message, or None where message i is post i.
    rejects: dict[int, str] = field(default_factory=dict)  # Reasons, by message.
    skips: int = 0

    @classmethod
    def of(cls, readings: Sequence[Reading], reader: Reader) -> "Readings":
        kinds = list(map(type, readings))
        return cls(
            [reading.id for reading in readings],
            [reading.text for reading in readings],
            [reading.language for reading in readings],
            [reading.format.platform for reading in readings],
            readings,
            list(map(reader.kept_fields, readings)) if reader.options.keep else None,
            [place for place, kind in enumerate(kinds) if kind is Delete] if Delete in kinds else [],
        )


class BatchReader:
    def __init__(self, options: ReadOptions) -> None:
        self._reader = Reader(options)
        self._flat = FlatBatchReader(self._reader)

    def read(self, messages: Sequence[bytes | None], refused: Mapping[int, str] | None = None) -> Readings:
        """`refused` has the reasons for any messages that are already known to be rejects, and are None."""
        readings = self._read_flat(messages) or self._read_each(messages)
        readings.rejects |= refused or {}
        readings.skips -= len(refused or ())
        if self._reader.unmatched and (posts := len(readings.ids) - len(readings.deletes)):
            self._reader.warn_of_unmatched(posts)
        return readings

    def _read_flat(self, messages: Sequence[Any]) -> Readings | None:
        reader = self._reader
        if not (posts := self._flat.read(messages)):
            return None
        fields = (
            [reader.kept_fields(Post(source=message)) for message in messages]
            if reader.options.keep
            else None
        )
        return Readings(*posts, posts=as_posts(posts, messages), fields=fields)

    def _read_each(self, messages: Sequence[bytes | None]) -> Readings:
        read, alike = self._reader.read, self._reader.read_alike(messages) or [None] * len(messages)
        if all(alike):
            return Readings.of(alike, self._reader)
        by_message = [
            [post] if post else read(message) for post, message in zip(alike, messages, strict=True)
        ]
        found = list(chain.from_iterable(by_message))
        if len(found) == len(messages) and set(map(type, found)) == {Post}:
            return Readings.of(found, self._reader)
        kept = [
            (row, one) for row, own in enumerate(by_message) for one in own if type(one) in (Post, Delete)
        ]
        readings = Readings.of([reading for _, reading in kept], self._reader)
        readings.rows = [row for row, _ in kept]
        readings.rejects = {
            row: own[0].reason or "" for row, own in enumerate(by_message) if type(own[0]) is Reject
        }
        readings.skips = len(found) - len(kept) - len(readings.rejects)
        return readings
