"""What a platform's file provides, and what it returns."""

from collections.abc import Callable, Set
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, get_args

import msgspec

Outcome = Literal["post", "delete", "skip", "reject"]
OUTCOMES: tuple[str, ...] = get_args(Outcome)
Id = str | int | None

UNREADABLE = (ValueError, RecursionError)


class Reading(msgspec.Struct, gc=False):
    outcome: Outcome
    id: str | None = None
    text: str = ""
    reason: str | None = None  # Never quotes the message.
    format: str | None = None


@dataclass
class Readings:
    """A batch's posts and deletes as columns, in order, and the messages that gave neither."""

    rows: list[int] | None = None  # Each one's message, or None where message i is post i.
    ids: list[str | None] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    deletes: list[int] = field(default_factory=list)  # Places in the columns.
    rejects: dict[int, str] = field(default_factory=dict)  # Reasons, by message.
    skips: int = 0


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

    @property
    def is_closed(self) -> bool:
        """Whether a message with a key that `struct` lacks is of some other shape."""
        return self.struct.__struct_config__.forbid_unknown_fields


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
