"""A batch of messages, read into columns."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, repeat
from operator import itemgetter
from typing import Any

import numpy as np

from gmcnn.posts.columns import ReadOptions
from gmcnn.posts.flat_batches import FlatBatchReader, as_posts
from gmcnn.posts.platforms.databases import UNAVAILABLE
from gmcnn.posts.platforms.flat import FLAT
from gmcnn.posts.reader import Reader
from gmcnn.posts.reading import Delete, Post, Reading, Reject
from gmcnn.posts.shapes import candidates
from gmcnn.posts.skimming.skimmer import Skimmer
from gmcnn.text.packing import PackedTexts


@dataclass
class Readings:
    """What gives a result, in order, and the messages that give none."""

    ids: list[str | None]
    texts: Sequence[str]
    languages: list[str | None] | None = None
    platforms: list[str | None] | None = None
    posts: Iterable[Reading] = ()  # For details that few need. It can be read only once, and may lack texts.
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
        self._skimmers: dict[tuple[Any, ...], Skimmer] = {}
        any_shape = candidates(frozenset({"idstr"}), "auto", None)[0]
        Skimmer(any_shape, options.max_bytes).read([None])  # Loads the kernel before it is needed.

    @property
    def _is_shaped(self) -> bool:
        return bool(self._reader.commonest and self._reader.commonest.shape.format is not FLAT)

    def read(self, messages: Sequence[bytes | None], refused: Mapping[int, str] | None = None) -> Readings:
        """`refused` has the reasons for any messages that are already known to be rejects, and are None."""
        readings = (not self._is_shaped and self._read_flat(messages)) or self._read_shaped(messages)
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

    def _read_shaped(self, messages: Sequence[Any]) -> Readings:
        """No Python code runs for a post of the topic's usual shape but, at most, that shape's own."""
        usual, count = self._reader.commonest, len(messages)
        if usual is None:
            return self._read_each(messages, [None] * count)
        if (name := (usual.shape, usual.needed, usual.forbidden)) not in self._skimmers:
            self._skimmers[name] = Skimmer(usual, self._reader.options.max_bytes)
        (plain, posts), format = self._skimmers[name].read(messages), usual.shape.format
        plain_rows, ids, texts, languages = plain.columns()
        other_rows = np.delete(np.arange(count), plain_rows)
        others = [messages[row] for row in other_rows.tolist()]
        for place, post in enumerate(posts):
            if type(post) is Post and post.id and post.text != UNAVAILABLE:
                post.format, post.source = format, others[place]
            else:
                posts[place] = None
        if 2 * posts.count(None) > count:
            self._reader.forget_shape()
        rest = self._read_each(others, posts)

        rows = np.append(plain_rows, other_rows if rest.rows is None else other_rows[rest.rows])
        order = np.argsort(rows, kind="stable")
        places = order.tolist()

        def merged(own: Iterable[Any], more: Any) -> list[Any]:
            column = [*own, *more]
            return list(itemgetter(*places)(column)) if len(ids) and len(rest.ids) else column

        def details() -> Iterator[Reading]:
            sources = (messages[row] for row in plain_rows.tolist())
            yield from merged(
                map(Post, ids, repeat(""), languages, repeat(None), repeat(format), sources), rest.posts
            )

        return Readings(
            merged(ids, rest.ids),
            PackedTexts(texts, rest.texts, order),
            merged(languages, rest.languages),
            merged(repeat(format.platform, len(ids)), rest.platforms),
            details(),
            list(map(self._reader.kept_fields, details())) if self._reader.options.keep else None,
            np.argsort(order)[len(ids) :][rest.deletes].tolist() if rest.deletes else [],
            None if rest.rows is None else rows[order].tolist(),
            {int(other_rows[row]): reason for row, reason in rest.rejects.items()},
            rest.skips,
        )

    def _read_each(self, messages: Sequence[bytes | None], known: list[Any]) -> Readings:
        """`known` has each message's post, or None where it is yet to be read."""
        if all(known):
            return Readings.of(known, self._reader)
        read = self._reader.read
        by_message = [
            [post] if post else read(message) for post, message in zip(known, messages, strict=True)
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
