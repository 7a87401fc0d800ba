"""A value inside a JSON message, decoded one level at a time, and the dotted paths that lead to it."""

import codecs
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Raw

_decode_level = msgspec.json.Decoder(dict[str, Raw] | list[Raw] | str | int | float | bool | None).decode
_JSON_START = re.compile(r'\s*(?:\{\s*"|\[\s*\{|"\{)')
_STRING_OR_NAN = re.compile(rb'"(?:[^"\\]++|\\.)*+"?(\s*:)?|NaN')
_ESCAPE = re.compile(rb"\\(?:ud[89ab]..\\ud[c-f]..|(ud[89a-f]..)|.)", re.IGNORECASE)
_NOTHING: Mapping[str, Raw] = {}


class Node:
    """Raises ValueError or RecursionError if `json` is not JSON."""

    __slots__ = ("_children", "content", "json", "key", "members", "parent")

    def __init__(self, json: bytes | Raw, parent: "Node | None" = None, key: str | int = "") -> None:
        try:
            content = _decode_level(json)
        except (msgspec.DecodeError, UnicodeError):
            json = _mended(bytes(json))
            content = _decode_level(json)
        self.json, self.parent, self.key = json, parent, key
        self.content: Any = content  # What an object or a list holds stays undecoded.
        self.members = content if type(content) is dict else _NOTHING
        self._children: dict[str | int, Node] = {}

    def child(self, key: str | int) -> "Node":
        """Kept, since the posts of a page would otherwise each decode their shared parents again."""
        if key not in self._children:
            self._children[key] = Node(self.content[key], self, key)
        return self._children[key]

    def items(self) -> list["Node"]:
        return [Node(item, self, index) for index, item in enumerate(self.content)]

    def opened(self) -> "Node":
        """Envelopes often hold their JSON as a string."""
        if type(self.content) is str and _JSON_START.match(self.content):
            with suppress(ValueError):
                return Node(self.content.encode(), self.parent, self.key).opened()
        return self

    def value(self, key: str) -> Any:
        """A member's content, or None."""
        return self.child(key).content if key in self.members else None

    def text(self) -> str | None:
        """A string, or a number with all its digits. MongoDB's {"$oid": ...} gives up its value."""
        content = self.content
        if type(content) is dict and len(content) == 1 and (key := next(iter(content))).startswith("$"):
            return self.child(key).text()
        if type(content) is float:
            return str(self.json, "ascii").strip().removesuffix(".0")
        return str(content) if type(content) in (str, int) else None

    def lineage(self) -> list["Node"]:
        """From the whole message down to this value."""
        return [*self.parent.lineage(), self] if self.parent else [self]

    def at(self, path: str) -> "Node | None":
        """The value at a path below this one."""
        return self.child(path) if path in self.members else _follow(self, path, ())

    def find(self, path: str, *, stop_at_list: bool = False) -> "Node | None":
        """The value that a path means for the post at this node.

        The path may start at the whole message or inside any envelope. In a page it leads to this post's
        own value, whatever position it names.
        """
        if self.parent is None:
            return _follow(self, path, (), stop_at_list)
        lineage = self.lineage()
        starts = range(len(lineage))
        for start in reversed(starts) if any(type(node.key) is int for node in lineage) else starts:
            if found := _follow(lineage[start], path, lineage[start + 1 :], stop_at_list):
                return found
        return None


def compact(json: bytes | Raw) -> Raw:
    """On one line, and in valid UTF-8, to be published."""
    return Raw(msgspec.json.format(str(json, "utf-8", "replace"), indent=-1))


def _follow(node: Node, path: str, own: Sequence[Node], stop_at_list: bool = False) -> Node | None:
    """`own` leads from `node` to the post."""
    is_shared = False  # Beside a page's posts, a list holds the values of all of them.
    while path or (own and type(node.content) is list):
        node = node.opened()
        name, _, rest = (path, "", "") if path in node.members else path.partition(".")
        if type(node.content) is not list:
            if own and name == own[0].key:
                node, own = own[0], own[1:]
            elif name in node.members:
                is_shared |= any(map(_has_neighbours, own))
                node, own = node.child(name), ()
            else:
                return None
        elif own:
            node, own, rest = own[0], own[1:], rest if name.isdecimal() else path
        elif name.isdecimal() and int(name) < len(node.content) and not is_shared:
            node = node.child(int(name))
        else:
            return node if stop_at_list and not (name.isdecimal() or is_shared) else None
        path = rest
    return node


def _has_neighbours(node: Node) -> bool:
    return type(node.key) is int and node.parent is not None and len(node.parent.content) > 1


def _mended(json: bytes) -> bytes:
    """Without what programs often write and JSON forbids: a byte-order mark, NaN, and half of an emoji."""
    json = json.removeprefix(codecs.BOM_UTF8)
    json = _STRING_OR_NAN.sub(_mended_token, json)
    if b"\\ud" in json or b"\\uD" in json:
        json = _ESCAPE.sub(lambda escape: b"" if escape[1] else escape[0], json)
    return json


def _mended_token(token: re.Match[bytes]) -> bytes:
    if token[1]:  # A key. One with bad bytes is merely unknown, as it is to a shape's struct.
        return token[0].decode(errors="replace").encode()
    return b"null" if token[0] == b"NaN" else token[0]
