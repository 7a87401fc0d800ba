"""A dead letter is the original key, value and headers, with its story in headers of ours."""

from itertools import chain
from operator import itemgetter
from typing import NamedTuple

from gm_worker.kafka.contract import Batch, Headers, Outgoing
from gm_worker.streaming.topics import Destination

_MAX_REASON = 300
_BYTES_PER_HEADER = 10


class Letter(NamedTuple):
    """What a dead letter's headers say."""

    reason: str = ""
    topic: str = ""
    partition: int = 0
    offset: int = 0
    truncated: bool = False
    replays: int = 0
    timestamp: int | None = None

    @classmethod
    def read(cls, headers: Headers | None) -> "Letter":
        text = {
            name: (value or b"").decode(errors="replace") for name, value in headers or () if name in _OURS
        }
        reason, topic, *counts = (text.get(name, "") for name in _OURS)
        partition, offset, _, replays, timestamp = (
            int(count[:19]) if count.isdecimal() else None for count in counts
        )
        return cls(
            reason, topic, partition or 0, offset or 0, "gm-truncated" in text, replays or 0, timestamp
        )

    def headers(self) -> Headers:
        pairs = zip(_OURS, self, strict=True)
        return [
            (name, str(value).encode()) for name, value in pairs if value is not False and value is not None
        ]


_OURS = tuple(f"gm-{name}" for name in Letter._fields)
# A registry's header would have a reader decode the result by the input's schema.
_NOT_CARRIED = frozenset([*_OURS, "__value_schema_id"])


def carried_headers(column: list[Headers | None]) -> list[Headers | None]:
    """The input's headers, as its results carry them."""
    if _NOT_CARRIED.isdisjoint(map(itemgetter(0), chain.from_iterable(filter(None, column)))):
        return column
    return [
        [header for header in headers or () if header[0] not in _NOT_CARRIED] or None for headers in column
    ]


def record_bytes(key: bytes | None, value: bytes | None, headers: Headers | None) -> int:
    size = len(key or b"") + len(value or b"")
    for name, content in headers or ():
        size += len(name.encode()) + len(content or b"") + _BYTES_PER_HEADER
    return size


def dead_letters(
    batch: Batch, reasons: dict[int, str], source_topic: str, destination: Destination
) -> Outgoing:
    """A letter too large for its topic is cut and flagged; the whole stays at its source offset."""
    rows = sorted(reasons)
    letters = batch.select(rows)
    for place, row in enumerate(rows):
        key, value, original = batch.keys[row], batch.values[row], batch.headers[row] or []
        earlier, source = Letter.read(original), (source_topic, batch.partitions[row], batch.offsets[row])
        replays = earlier.replays + (earlier[1:4] == source)
        letter = Letter(reasons[row][:_MAX_REASON], *source, False, replays, batch.timestamps[row])
        headers = [header for header in original if header[0] not in _OURS] + letter.headers()
        if record_bytes(key, value, headers) > destination.room:
            headers = letter._replace(truncated=True).headers()
            room = max(destination.room - record_bytes(None, None, headers), 0)
            key = letters.keys[place] = key and key[: room // 2]
            letters.values[place] = value and value[: room - len(key or b"")]
        letters.headers[place] = headers
    return destination.outgoing(letters)
