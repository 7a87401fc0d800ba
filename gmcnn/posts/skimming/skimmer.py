"""The loop over a batch, and the decoding of what the kernel leaves."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Raw

from gmcnn.compiled.jit import kernel
from gmcnn.compiled.json_syntax import CLOSE_LIST, OPEN_LIST
from gmcnn.compiled.objects import Objects, copy_object
from gmcnn.compiled.octets import SPARE_BYTES, append
from gmcnn.posts.reading import UNREADABLE
from gmcnn.posts.shapes import Candidate
from gmcnn.posts.skimming.cutting import LARGEST_BYTES, Cuts, Message, cut_down, plan_cuts
from gmcnn.posts.skimming.plain import PlainPosts, Roles, plan_roles, take_plain

_STRUCTS_AT_ONCE = 256  # So that each part's reuse the last part's memory while it is in the cache.
_NULL = np.frombuffer(b"null,".ljust(SPARE_BYTES), np.uint8)


class _Plan(NamedTuple):
    cuts: Cuts
    roles: Roles
    max_bytes: int


class Skimmer:
    """Threads may not share it."""

    def __init__(self, candidate: Candidate, max_bytes: int) -> None:
        shape = self._shape = candidate.shape
        struct: Any = shape.struct
        cuts, keys = plan_cuts(struct, candidate.needed, candidate.forbidden)
        self._plan = _Plan(cuts, plan_roles(shape.shortcut, struct, keys), min(max_bytes, LARGEST_BYTES))
        self._message, self._out = Message.allocate(), np.empty(2 * LARGEST_BYTES + SPARE_BYTES, np.uint8)
        self._decode_one = msgspec.json.Decoder(struct).decode
        self._decode_all = msgspec.json.Decoder(list[struct | None]).decode

    def read(self, messages: Sequence[bytes | None]) -> tuple[PlainPosts, list[Any]]:
        """The plain posts. For each other message, what its shape makes of it, or None."""
        objects, plain, others, row = Objects.of(messages), PlainPosts.allocate(len(messages)), [], 0
        read = self._shape.read
        while row < len(messages):
            row, size = _skim(objects, row, self._plan, self._message, plain, self._out)
            structs = self._decode(self._out.data[:size])
            others += _despite_failures(map(read if all(structs) else lambda one: one and read(one), structs))
        return plain, others

    def _decode(self, json: memoryview) -> list[Any]:
        try:
            return self._decode_all(json)
        except UNREADABLE:
            return _despite_failures(map(self._decode_one, msgspec.json.decode(json, type=list[Raw])))


def _despite_failures(results: Iterable[Any]) -> list[Any]:
    """What a `map` gives, with None for each message that it cannot read."""
    kept = list[Any]()
    while True:
        try:
            kept.extend(results)  # It keeps what it got before a failure, and the map goes on after it.
        except UNREADABLE:
            kept.append(None)
        else:
            return kept


@kernel
def _skim(
    messages: Objects, row: int, plan: _Plan, message: Message, plain: PlainPosts, out: np.ndarray
) -> tuple[int, int]:
    """From a row on, writes a JSON list of those that are not plain. Returns the next row, and its size."""
    out[0], size, others = OPEN_LIST, 1, 0
    while row < len(messages.addresses) and size < LARGEST_BYTES and others < _STRUCTS_AT_ONCE:
        length = copy_object(messages, row, plan.max_bytes, message.json, 1)
        message.json[length + 1] = 0
        longer, members = cut_down(message, length, plan.cuts, out, size)
        if not take_plain(message, members, plan.roles, row, plain):
            size, others = longer or append(_NULL, 0, 5, out, size), others + 1
        row += 1
    out[max(size - 1, 1)] = CLOSE_LIST
    return row, max(size, 2)
