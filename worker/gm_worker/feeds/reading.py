"""What a platform's file provides, and what it returns."""

from collections.abc import Callable, Set
from typing import Any, Literal, NamedTuple

import msgspec

Outcome = Literal["post", "delete", "skip", "reject"]
Id = str | int | None


class Reading(msgspec.Struct, gc=False):
    outcome: Outcome
    id: str | None = None
    text: str = ""
    reason: str | None = None  # Never quotes the message.
    format: str | None = None


class Inner(NamedTuple):
    """An envelope's content, to be read as a message in turn."""

    content: msgspec.Raw


class Shape(NamedTuple):
    """A kind of message. It is tried when any of `markers` is a top-level key, and `unless` is not.

    `read` gets the message decoded as `struct`. If that fails, or it returns None, the next shape is tried.
    """

    format: str
    struct: type[msgspec.Struct]
    read: Callable[[Any], Reading | list[Reading] | Inner | None]
    markers: Set[str]
    unless: Set[str] = frozenset()


TEXT_KEYS = frozenset({"text", "content"})


def post(post_id: Id, text: str) -> Reading:
    return Reading("post", None if post_id is None else str(post_id), text)


def delete(post_id: Id) -> Reading:
    return Reading("delete", None if post_id is None else str(post_id))


def skip(reason: str) -> Reading:
    return Reading("skip", reason=reason)


def reject(reason: str) -> Reading:
    return Reading("reject", reason=reason)


def raw_id(value: msgspec.Raw) -> str | None:
    """An id of any type. A number keeps its digits; MongoDB's {"$oid": ...} gives up its value."""
    decoded = msgspec.json.decode(value) if value else None
    if isinstance(decoded, dict) and len(decoded) == 1:
        (decoded,) = decoded.values()
    if isinstance(decoded, float):
        return str(value, "ascii").removesuffix(".0")
    return str(decoded) if type(decoded) in (str, int) else None
