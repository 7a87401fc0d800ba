"""A post's author, time and whole message, as they are published. None is read unless it is asked for."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import tzinfo
from functools import cache, lru_cache
from math import prod
from operator import attrgetter
from typing import Any

import msgspec
from msgspec import Raw

from gmcnn.posts.flat_batches import attribute
from gmcnn.posts.node import Node, compact
from gmcnn.posts.reading import TEXT, UNREADABLE, Format, Post, Reading, in_utc

_MOST_POSTS_SHARING = 100  # A copy of a page for each of its posts grows with the square of its size.

Cells = list[str | None]
Path = tuple[str, ...]


def authors_and_times(readings: Sequence[Reading]) -> tuple[Cells, Cells]:
    authors: Cells = [None] * len(readings)
    times, by_format = authors.copy(), defaultdict[int, list[int]](list)
    for place, post in enumerate(readings):
        if type(post) is Post:
            by_format[id(post.format)].append(place)
    for places in by_format.values():
        posts: list[Any] = [readings[place] for place in places]
        zone = posts[0].format.zone
        for place, author, time in zip(places, *_read_alike(posts, posts[0].format), strict=True):
            authors[place], times[place] = author, time and _published_time(time, zone)
    return authors, times


def _read_alike(posts: list[Post], format: Format) -> tuple[Cells, Cells]:
    """In one pass over each message where it can, as a Node decodes every member on the way."""
    if type(format) is Format and not format.post:
        with suppress(*UNREADABLE):  # A value is of an unusual kind.
            messages = list(map(_decoder(format), [post.json for post in posts]))
            return _first_of(format.author, messages), _first_of(format.time, messages)
    return [post.author for post in posts], [post.first_of(format.time) for post in posts]


@lru_cache(4096)  # The posts of a live feed share their seconds.
def _published_time(text: str, zone: tzinfo | None) -> str | None:
    time = in_utc(text, zone)
    return time.isoformat().replace("+00:00", "Z") if time else None


def _spellings(paths: Sequence[str]) -> list[Path]:
    """A dot may be part of a key, as in a flattened table."""
    return [steps for path in paths for steps in dict.fromkeys([(path,), tuple(path.split("."))])]


@cache
def _decoder(format: Format) -> Callable[[Any], Any]:
    return msgspec.json.Decoder(_struct(_spellings([*format.author, *format.time]))).decode


def _struct(paths: Sequence[Path]) -> Any:
    """Every path leads somewhere in it, if only to None."""
    fields, keys = [], dict.fromkeys(path[0] for path in paths)
    for key in keys:
        inner = [path[1:] for path in paths if path[0] == key and path[1:]]
        kind = _struct(inner) if inner else str | int | None
        fields.append((attribute(key), kind, kind() if inner else None))  # type: ignore[operator]
    rename = {attribute(key): key for key in keys}
    return msgspec.defstruct("Details", fields, rename=rename, gc=False, frozen=True)


def _first_of(paths: Sequence[str], messages: list[Any]) -> Cells:
    cells: Cells = [None] * len(messages)
    for path in _spellings(paths):
        values = list(map(attrgetter(".".join(map(attribute, path))), messages))
        if values.count(None) < len(values):
            cells = [
                cell or (None if value is None else str(value) or None)
                for cell, value in zip(cells, values, strict=True)
            ]
            if all(cells):
                break
    return cells


def whole_messages(readings: Sequence[Reading]) -> list[Raw | str | None]:
    """None for a delete, whose message may still hold the text."""
    messages: list[Raw | str | None] = []
    last, whole = None, None
    for post in readings:
        if type(post) is not Post:
            messages.append(None)
        elif post.format is TEXT or post.source == b"null":
            messages.append(post.text)
        else:
            if (part := _published_part(post)) is not last:
                last, whole = part, None
                with suppress(*UNREADABLE):
                    whole = compact(part)
            messages.append(whole)
    return messages


def _published_part(post: Post) -> bytes | Raw:
    if not isinstance(post.source, Node):
        return post.source
    lineage = post.source.lineage()
    neighbours = prod(len(node.content) for node in lineage if type(node.content) is list)
    return lineage[0 if neighbours <= _MOST_POSTS_SHARING else -1].json
