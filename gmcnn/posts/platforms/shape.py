"""What a platform's file provides."""

from collections.abc import Callable, Set
from typing import Any, NamedTuple

from msgspec import Struct

from gmcnn.posts.node import Node
from gmcnn.posts.reading import Format, Reading

Id = str | int | float | None


class Inner(Struct, gc=False):
    """What an envelope holds. Each is read as a message in turn, and so is each item of a list."""

    nodes: list[Node]
    assumed: str | None = None  # The format of a post in it that has no signature of its own.
    deleted: bool = False
    id: str | None = None  # For a post that has none.


class Shortcut(NamedTuple):
    """Where `read` finds the usual post, so that a kernel can take it. Paths have spaces between them.

    It holds for a message with none of the struct's other members, and with none of the marks in its text.
    Of several paths, the first that the message has counts.
    """

    ids: str = ""
    texts: str = ""
    languages: str = ""
    unread: str = ""
    marks: str = "&"  # One or two.
    entities: str = "&amp; &lt; &gt;"  # Those that `read` always unescapes, which are then no mark.


class Shape:
    """A kind of message. It is tried on one that has every key of one of its `signatures`.

    `read` gets the message as a `struct`, or else as a Node. If it returns None, the next shape is tried.
    A Skip counts only if the message has no key outside `keys`, since any other might hold a post.
    """

    def __init__(
        self,
        format: Format,
        signatures: str,
        read: Callable[[Any], Reading | Inner | None],
        struct: type[Struct] | None = None,
        *,
        keys: str = "",
        shortcut: Shortcut | None = None,
    ) -> None:
        """Keys have spaces between them, and signatures have commas."""
        self.format, self.read, self.struct = format, read, struct
        self.shortcut = shortcut or Shortcut()
        self.signatures = [frozenset(signature.split()) for signature in signatures.split(",")]
        self.is_closed = bool(struct and struct.__struct_config__.forbid_unknown_fields)
        self.keys = frozenset(keys.split()).union(*self.signatures)

    def signature_in(self, keys: Set[str]) -> Set[str] | None:
        return next((signature for signature in self.signatures if signature <= keys), None)


def id_text(post_id: Id) -> str | None:
    """None for a float, whose digits the reader then takes from the message."""
    return None if post_id is None or type(post_id) is float else str(post_id) or None


def holds(node: Node, key: str, kind: type) -> bool:
    return type(node.value(key)) is kind
