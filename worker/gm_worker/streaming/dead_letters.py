"""A dead letter is the original key, value and headers, with its story in headers of ours."""

from collections import Counter
from typing import NamedTuple

from gm_worker.streaming.client import Batch, Client, Headers, Outgoing
from gm_worker.streaming.topics import Destination, existing_partitions, prepare_destination
from gm_worker.streaming.work import Tally, Work

MAX_REPLAYS = 3
REPLAY_OUTCOMES = ("replayed", "replayed_too_often", "too_large", "from_another_topic")

_PREFIX = "gm-"
_REASON, _TOPIC, _PARTITION, _OFFSET, _TRUNCATED, _REPLAYS = (
    _PREFIX + name for name in ("reason", "topic", "partition", "offset", "truncated", "replays")
)
_OURS = {_REASON, _TOPIC, _PARTITION, _OFFSET, _TRUNCATED, _REPLAYS}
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
        names = (_REASON, _TOPIC, _PARTITION, _OFFSET, _TRUNCATED, _REPLAYS)
        return [
            (name, str(value).encode()) for name, value in zip(names, self, strict=True) if value is not False
        ]


def _users_headers(headers: Headers) -> Headers:
    return [(name, value) for name, value in headers if name not in _OURS]


def _size(key: bytes | None, value: bytes | None, headers: Headers) -> int:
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
        letter = Letter(
            reasons[row][:_MAX_REASON],
            source_topic,
            batch.partitions[row],
            batch.offsets[row],
            False,
            Letter.read(original).replays,
        )
        headers = _users_headers(original) + letter.headers()
        if _size(key, value, headers) > destination.room:
            headers = letter._replace(truncated=True).headers()
            room = max(destination.room - _size(None, None, headers), 0)
            key = letters.keys[place] = key and key[: room // 2]
            letters.values[place] = value and value[: room - len(key or b"")]
        all_headers.append(headers)
    return Outgoing(
        destination.name, letters.values, letters.keys, destination.partitions_for(letters), all_headers
    )


class ReplayStage:
    """Puts dead letters back on the topic that they came from.

    It cannot loop: a run stops at the letters that were there when it began, and a message that has
    come back MAX_REPLAYS times is not sent again.
    """

    batches_in_flight = 0

    def __init__(self, topic: str, client: Client, _partition_count: int) -> None:
        self._client = client
        self._topic = prepare_destination(client, topic, len(existing_partitions(client, topic)))
        self.destinations = [self._topic]

    def start(self, batch: Batch) -> Work:
        outcomes: Counter[str] = Counter()
        rows, partitions, all_headers = [], [], []
        for row, record in enumerate(batch.records):
            original = self._client.headers(record)
            letter = Letter.read(original)
            headers = [*_users_headers(original), (_REPLAYS, b"%d" % (letter.replays + 1))]
            outcome = self._outcome(letter, _size(batch.keys[row], batch.values[row], headers))
            outcomes[outcome] += 1
            if outcome == "replayed":
                rows.append(row)
                partitions.append(letter.partition % self._topic.partition_count)
                all_headers.append(headers)
        replayed = batch.select(rows)
        outgoing = Outgoing(self._topic.name, replayed.values, replayed.keys, partitions, all_headers)
        return Work(lambda: ([outgoing], Tally(outcomes)))

    def _outcome(self, letter: Letter, size: int) -> str:
        if letter.topic != self._topic.name:
            return "from_another_topic"
        if letter.truncated or size > self._topic.room:
            return "too_large"
        return "replayed_too_often" if letter.replays >= MAX_REPLAYS else "replayed"
