"""What the loop needs of a Kafka client. One contract suite holds every adapter to it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any, NamedTuple, Protocol

from gmcnn.errors import UserError

REQUEST_TIMEOUT_S = 5.0
# Long enough for a dead worker's open transaction to time out, which holds up reading its offsets.
SETTLE_TIMEOUT_S = 25.0

BY_KEY = -1

Headers = list[tuple[str, bytes]]
Offsets = dict[int, int]  # By partition of the input topic.


class Aborted(Exception):
    """Nothing since the last commit counts. Call `abort`, and read it all again."""


class Disconnected(Exception):
    """The client is of no more use, and a commit under way may or may not have happened.

    A new client settles that: it fences this one, and reads the offsets that the broker holds.
    """


class OutOfRange(Disconnected):
    """The broker no longer has the next offset of some partition."""


@dataclass
class Batch:
    """Input records as columns, in order within each partition."""

    records: list[Any] = field(default_factory=list)  # The client's own objects.
    values: list[bytes | None] = field(default_factory=list)
    keys: list[bytes | None] = field(default_factory=list)
    partitions: list[int] = field(default_factory=list)
    offsets: list[int] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.records)

    def select(self, rows: Sequence[int]) -> "Batch":
        return Batch(*([column[row] for row in rows] for column in vars(self).values()))

    def next_offsets(self) -> Offsets:
        return {
            partition: last + 1
            for partition, last in dict(zip(self.partitions, self.offsets, strict=True)).items()
        }


class Outgoing(NamedTuple):
    topic: str
    values: Sequence[bytes | None]
    keys: Sequence[bytes | None]
    partitions: Sequence[int]  # BY_KEY hashes the key as Java's client does.
    headers: Sequence[Headers] | None = None

    def records(self) -> Iterator[tuple[bytes | None, bytes | None, int, Headers | None]]:
        return zip(self.values, self.keys, self.partitions, self.headers or repeat(None), strict=False)


class Listener(Protocol):
    """Called from within `poll`, on its thread."""

    def on_assigned(self, partitions: Collection[int]) -> Offsets:
        """Returns where each one starts."""

    def on_revoked(self, partitions: Collection[int], *, may_commit: bool) -> None: ...


class Client(Protocol):
    """One consumer of the input topic and one producer, owned by one thread.

    Any call may block for some seconds, and may raise Disconnected or, where a setting is at
    fault, UserError.
    """

    def partition_count(self, topic: str) -> int | None:
        """None if there is no such topic."""

    def create_topic(self, topic: str, partitions: int, *, dry_run: bool = False) -> None: ...

    def topic_config(self, topic: str) -> dict[str, str]:
        """Empty if the cluster will not say."""

    def offset_ranges(self, partitions: Collection[int]) -> dict[int, range]:
        """The offsets that a read_committed reader can reach."""

    def committed(self, partitions: Collection[int]) -> Offsets:
        """Leaves out partitions for which the group has none."""

    def join(self, listener: Listener) -> None: ...

    def assign(self, starts: Offsets) -> None:
        """Reads without joining a group."""

    def poll(self, size: int, *, idle_s: float, fill_s: float) -> Batch:
        """Waits up to `idle_s` for one record, then up to `fill_s` for the rest.

        An offset that the broker no longer has is OutOfRange, never a silent jump.
        """

    def seek(self, partition: int, offset: int) -> bool:
        """False if it is too early to; try again after a poll."""

    def position(self, partition: int) -> int | None:
        """The next offset to read, which passes over transaction markers. Does not block."""

    def end(self, partition: int) -> int | None:
        """The end as last seen. Does not block."""

    def headers(self, record: Any) -> Headers: ...

    def timestamp_ms(self, record: Any) -> int: ...

    def start_producing(self, *, transactional_id: str | None, max_bytes: int, batch_bytes: int) -> None: ...

    def send(self, outgoing: Outgoing) -> None:
        """Queues every record, waiting for room if need be. May raise Aborted."""

    def commit(self, offsets: Offsets) -> None:
        """Waits until the broker has all that was sent, and only then commits. May raise Aborted."""

    def abort(self) -> None: ...

    def close(self) -> None:
        """Commits nothing, calls no listener, and does not raise."""


def wrong_setting(cause: str) -> UserError:
    return UserError(f"A Kafka setting is wrong: {cause}. Check --kafka and --kafka-config.")


def access_refused(cause: str) -> UserError:
    return UserError(f"Kafka refused access ({cause}). Grant the rights in docs/operating.md.")


def login_refused(cause: str) -> UserError:
    return UserError(
        f"Kafka refused the login ({cause}). Check sasl.mechanism, sasl.username and sasl.password."
    )


def unreachable(brokers: str, cause: str) -> Disconnected:
    return Disconnected(
        f"Cannot reach Kafka at {brokers} ({cause}). Check --brokers and that the broker is up; "
        "a secured one also needs security.protocol and its login in --kafka-config."
    )
