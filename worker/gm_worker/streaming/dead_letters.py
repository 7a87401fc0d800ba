"""A dead letter is the original key, value and headers, with its story in headers of ours."""

from typing import NamedTuple

from gm_worker.kafka.contract import Batch, Client, Headers, Outgoing
from gm_worker.streaming.topics import Destination

_OURS = tuple(f"gm-{name}" for name in ("reason", "topic", "partition", "offset", "truncated", "replays"))
_REASON, _TOPIC, _PARTITION, _OFFSET, _TRUNCATED, _REPLAYS = _OURS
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

    @classmethod
    def read(cls, headers: Headers) -> "Letter":
        text = {name: (value or b"").decode(errors="replace") for name, value in headers if name in _OURS}
        partition, offset, replays = (
            int(value) if (value := text.get(name, "")[:19]).isdecimal() else 0
            for name in (_PARTITION, _OFFSET, _REPLAYS)
        )
        return cls(
            text.get(_REASON, ""), text.get(_TOPIC, ""), partition, offset, _TRUNCATED in text, replays
        )

    def headers(self) -> Headers:
        return [
            (name, str(value).encode()) for name, value in zip(_OURS, self, strict=True) if value is not False
        ]


def _users_headers(headers: Headers) -> Headers:
    return [(name, value) for name, value in headers if name not in _OURS]


def _record_bytes(key: bytes | None, value: bytes | None, headers: Headers) -> int:
    header_bytes = sum(
        len(name.encode()) + len(content or b"") + _BYTES_PER_HEADER for name, content in headers
    )
    return len(key or b"") + len(value or b"") + header_bytes


def dead_letters(
    batch: Batch, reasons: dict[int, str], source_topic: str, destination: Destination, client: Client
) -> Outgoing:
    """A letter too large for its topic is cut and flagged; the whole stays at its source offset."""
    rows = sorted(reasons)
    letters = batch.select(rows)
    all_headers = []
    for place, row in enumerate(rows):
        original = client.headers(batch.records[row])
        key, value = batch.keys[row], batch.values[row]
        earlier = Letter.read(original)
        is_replayed = earlier[1:4] == (source_topic, batch.partitions[row], batch.offsets[row])
        letter = Letter(
            reasons[row][:_MAX_REASON],
            source_topic,
            batch.partitions[row],
            batch.offsets[row],
            False,
            earlier.replays + is_replayed,
        )
        headers = _users_headers(original) + letter.headers()
        if _record_bytes(key, value, headers) > destination.room:
            headers = letter._replace(truncated=True).headers()
            room = max(destination.room - _record_bytes(None, None, headers), 0)
            key = letters.keys[place] = key and key[: room // 2]
            letters.values[place] = value and value[: room - len(key or b"")]
        all_headers.append(headers)
    return Outgoing(
        destination.name, letters.values, letters.keys, destination.partitions_for(letters), all_headers
    )
