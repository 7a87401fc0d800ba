"""Reads one message. Any bytes give an outcome, never an exception."""

import logging
from contextlib import suppress

import msgspec
from msgspec import Raw, Struct

from gmcnn.posts.columns import ReadOptions, usual_keys
from gmcnn.posts.node import Node, compact
from gmcnn.posts.platforms.databases import UNAVAILABLE, is_marked_deleted
from gmcnn.posts.platforms.flat import FLAT, plain_text
from gmcnn.posts.platforms.shape import Inner, Shape
from gmcnn.posts.reading import UNREADABLE, Delete, Post, Reading, Reject, Skip
from gmcnn.posts.shapes import SIGNATURE_KEYS, Candidate, candidates

log = logging.getLogger(__name__)

MAX_ENVELOPES = 8
FRAME_BYTES = 5  # In Confluent's wire format: a zero, then the id of a schema.
KEEP_ALIVE = "a keep-alive"
NO_TEXT = "there is no text in a known place; give --text-field"
NOT_UTF_8 = "the text is not UTF-8; for a file, give --encoding"


class _Context(Struct, frozen=True, gc=False):
    """What the envelopes around a value say of it."""

    depth: int = 0
    assumed: str | None = None
    deleted: bool = False


class Reader:
    def __init__(self, options: ReadOptions) -> None:
        self.options = options
        self.unmatched = options.paths()  # The options' paths that no post has had so far.
        self._has_paths = bool(options.text_field or options.id_field)
        self._usual: Candidate | None = None  # Most topics hold one shape, so the last one is tried first.
        self.commonest: Candidate | None = None  # The same for a batch. It outlasts a stray message.

    def read(self, message: bytes | None) -> list[Reading]:
        """One reading, or several for a page. One bad item rejects it, so that a replay repeats nothing."""
        if message is not None and self._usual and len(message) <= self.options.max_bytes:
            shape, decode = self._usual.shape, self._usual.decode_alike
            try:
                reading = shape.read(decode(message))  # type: ignore[misc]
            except UNREADABLE:
                reading = None
            if isinstance(reading, Reading) and _is_final(reading, shape):
                reading.format, reading.source = shape.format, message
                return [reading]
        self._usual = None
        readings = self.read_each(message)
        if len(readings) == 1:
            return readings
        return [reading for reading in readings if reading.outcome == "reject"][:1] or readings

    def forget_shape(self) -> None:
        self._usual = self.commonest = None

    def read_each(self, message: bytes | None) -> list[Reading]:
        """As `read`, but a bad item costs only itself."""
        if message is None:
            return [Skip(reason="a tombstone")]
        if len(message) > (limit := self.options.max_bytes):
            return [Reject(reason=f"the message is over {limit:,} bytes; see --max-message-bytes")]
        if not message.strip() or message.startswith(b":thump"):
            return [Skip(reason=KEEP_ALIVE)]
        if is_framed(message):
            return [Reject(reason="the message is Avro, Protobuf or JSON Schema; give --schema-registry")]
        try:
            if self.options.format == "text":
                return [Post(None, message.decode("utf-8-sig"))]
            return self._read_value(Node(message), _Context())
        except UnicodeError:
            return [Reject(reason=NOT_UTF_8)]
        except RecursionError:
            return [Reject(reason="the message is nested too deeply")]
        except ValueError as error:
            return [Reject(reason=f"the message is not JSON ({error}); for plain text, give --format text")]

    def kept_fields(self, reading: Reading) -> dict[str, Raw | None]:
        """The fields named by --keep. One that is missing or unreadable is None."""
        kept: dict[str, Raw | None] = dict.fromkeys(self.options.keep)
        for path in kept:
            with suppress(*UNREADABLE):
                if found := self._find(reading.node, path):
                    kept[path] = compact(found.json)
        return kept

    def warn_of_unmatched(self, count: int) -> None:
        """Warns once of each path that none of the first `count` posts had."""
        for path, option in self.unmatched.items():
            log.warning(
                "%s %s matches nothing in the first %d posts. Check its spelling.", option, path, count
            )
        self.unmatched = {}

    def _find(self, node: Node, path: str) -> Node | None:
        if found := node.find(path):
            self.unmatched.pop(path, None)
        return found

    def _read_value(self, node: Node, context: _Context) -> list[Reading]:
        if context.depth > MAX_ENVELOPES:
            return [Reject(reason=f"the message has more than {MAX_ENVELOPES} envelopes")]
        node = node.opened()
        kind = type(node.content)
        if kind is list and not self._holds_text(node, []):
            return self._open(Inner(node.items()), context)
        if kind is str and not context.depth and not self._has_paths:
            return [Post(None, node.content, format=FLAT)]
        try:
            return self._read_object(node, context)
        except (UnicodeError, msgspec.DecodeError):  # Its syntax has been checked, but not its strings.
            return [Reject(_usual_id(node), reason=NOT_UTF_8, source=node)]

    def _read_object(self, node: Node, context: _Context) -> list[Reading]:
        """Tries each shape whose signature the message has."""
        reason, keys = NO_TEXT, node.members.keys()
        for candidate in candidates(SIGNATURE_KEYS.intersection(keys), self.options.format, context.assumed):
            shape, decode, decode_alike, *_ = candidate
            try:
                found = shape.read(decode(node.json) if decode else node)
            except msgspec.ValidationError as error:
                if reason is NO_TEXT and not shape.is_closed:
                    reason = f"the message has the wrong shape for {shape.format.name}: {error}"
                continue
            if found is None:
                continue
            if not isinstance(found, Inner):
                found.format = shape.format
                if decode_alike and not (context.depth or self._has_paths) and _is_final(found, shape):
                    self._usual = candidate
                    self.commonest = self.commonest or (candidate if type(found) is Post else None)
                readings = self._finish(found, node, context)
            elif self._has_paths and not found.deleted and self._holds_text(node, found.nodes):
                break
            else:
                readings = self._open(found, context)
            is_notice = type(found) is not Post and all(type(reading) is Skip for reading in readings)
            if not is_notice or shape.is_closed or keys <= shape.keys:
                return readings
            reason = f"the message is like a {shape.format.name} notice, with other keys; give --text-field"
        return self._finish(Reject(reason=reason, format=FLAT), node, context)

    def _holds_text(self, node: Node, inside: list[Node]) -> bool:
        """Whether --text-field names a string of this value's own, so that it is no envelope."""
        found = node.at(self.options.text_field) if self.options.text_field else None
        if found is None or type(found.content) is not str:
            return False
        step = found.lineage()[len(node.lineage())]
        if type(node.content) is list:
            return step is found
        return all(step.key != inner.lineage()[len(node.lineage())].key for inner in inside)

    def _open(self, inner: Inner, outer: _Context) -> list[Reading]:
        assumed = "weibo" if outer.assumed == "weibo" else inner.assumed or outer.assumed
        context = _Context(outer.depth + 1, assumed, inner.deleted or outer.deleted)
        readings = [reading for node in inner.nodes for reading in self._read_value(node, context)]
        for reading in readings if inner.id and not self.options.id_field else ():
            reading.id = reading.id or inner.id
        return readings or [Skip(reason="an empty page")]

    def _finish(self, reading: Reading, node: Node, context: _Context) -> list[Reading]:
        """Applies what holds for every shape: the paths given, the usual ids, and marks of deletion."""
        reading.source = node
        own = reading.node
        if (path := self.options.text_field) and type(reading) is not Delete:
            found = self._find(own, path)
            if found and (text := found.text()) is not None:
                reading = Post(reading.id, plain_text(text), reading.language, None, reading.format, node)
            elif (
                (items := own.find(path, stop_at_list=True)) and type(items.content) is list and items.content
            ):
                return self._open(Inner(items.items()), context)
            elif type(reading) is not Skip:
                reason = f"there is no text in the field {path!r}; check --text-field"
                reading = Reject(reading.id, reason=reason, format=reading.format, source=node)
        if type(reading) is Skip:
            return [reading]
        is_deleted = context.deleted or is_marked_deleted(node, reading)
        if not (path := self.options.id_field):
            reading.id = reading.id or _usual_id(own)
        elif (found := self._find(own, path)) and found.text():
            reading.id = found.text()
        elif is_deleted:
            return [Reject(reason=f"the deleted row lacks the field {path!r}, so its post is unknown")]
        elif type(reading) is not Delete:
            reading.id = None
        if is_deleted:  # Only the id is taken from a deleted row.
            return [Delete(reading.id, format=reading.format, source=node.lineage()[0])]
        return [Skip(reason="the text is unavailable") if reading.text == UNAVAILABLE else reading]


def is_framed(message: bytes) -> bool:
    return message[:1] == b"\0" and len(message) >= FRAME_BYTES


def _is_final(reading: Reading, shape: Shape) -> bool:
    """Whether `_finish` would leave it as it is, given no paths and no mark of deletion."""
    return shape.is_closed if type(reading) is Skip else bool(reading.id) and reading.text != UNAVAILABLE


def _usual_id(node: Node) -> str | None:
    with suppress(*UNREADABLE):
        ids = (node.child(key).text() for key in usual_keys(tuple(node.members), "id"))
        return next(filter(None, ids), None)
    return None
