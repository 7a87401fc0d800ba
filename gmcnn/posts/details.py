"""A post's author, time and whole message, as they are published. None is read unless it is asked for."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import tzinfo
from functools import cache, lru_cache
from math import prod
from typing import Any

import msgspec
from msgspec import Raw

from gmcnn.posts.flat_batches import attribute
from gmcnn.posts.node import Node, compact
from gmcnn.posts.reading import TEXT, UNREADABLE, Format, Post, Reading, in_utc

_MOST_POSTS_SHARING = 100  # A copy of a page for each of its posts grows with the square of its size.


def authors_and_times(readings: Sequence[Reading]) -> tuple[list[str | None], list[str | None]]:
    authors, times = [], []
    last, decode = None, None
    for post in readings:
        author = time = None
        if type(post) is Post:
            if post.format is not last:
                last, decode = post.format, _decoder(post.format)
            try:
                author, time = decode(post.source)  # type: ignore[misc]
            except (TypeError, *UNREADABLE):  # Its source is a Node, or a value is of an unusual kind.
                author, time = post.author, post.first_of(post.format.time)
        authors.append(author)
        times.append(time and _published_time(time, post.format.zone))
    return authors, times


@lru_cache(4096)  # The posts of a live feed share their seconds.
def _published_time(text: str, zone: tzinfo | None) -> str | None:
    time = in_utc(text, zone)
    return time.isoformat().replace("+00:00", "Z") if time else None


@cache
def _decoder(format: Format) -> Callable[[Any], tuple[str | None, str | None]] | None:
    """Reads the format's paths in one pass, where a Node would decode every member on the way."""
    if type(format) is not Format or format.post:
        return None
    paths = [
        [steps for path in group for steps in dict.fromkeys([(path,), tuple(path.split("."))])]
        for group in (format.author, format.time)
    ]
    decode = msgspec.json.Decoder(_nested([*paths[0], *paths[1]])).decode

    def first_of(paths: list[tuple[str, ...]], message: Any) -> str | None:
        for first, *rest in paths:
            value = getattr(message, first)
            for step in rest if value else ():
                value = value and getattr(value, step)
            if value is not None and value != "":
                return str(value)
        return None

    def read(source: Any) -> tuple[str | None, str | None]:
        message = decode(source)
        return first_of(paths[0], message), first_of(paths[1], message)

    paths = [[tuple(map(attribute, steps)) for steps in group] for group in paths]
    return read


def _nested(paths: Sequence[tuple[str, ...]]) -> Any:
    fields, keys = [], dict.fromkeys(path[0] for path in paths)
    for key in keys:
        below = [path[1:] for path in paths if path[0] == key and path[1:]]
        fields.append((attribute(key), (_nested(below) if below else str | int) | None, None))
    return msgspec.defstruct("Details", fields, rename={attribute(key): key for key in keys}, gc=False)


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
