"""What the loop needs of a Kafka client. One contract suite holds every adapter to it."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from itertools import repeat
from typing import NamedTuple, Protocol

from gmcnn.errors import UserError

BY_KEY = -1
BATCH_BYTES = 4 << 20  # About the most that one poll returns, where messages are large.

Headers = list[tuple[str, bytes]]
Offsets = dict[int, int]  # By partition of the input topic.
# Turns a registry's messages into JSON, with a reason for each that it cannot. May raise NotNow.
Unframe = Callable[[Sequence[bytes | None]], tuple[list[bytes | None], dict[int, str]]]


class NotNow(Exception):
    """A batch needs something that is out of reach. It is to be read again a little later."""


class Aborted(Exception):
    """Nothing since the last commit counts. Call `abort`, and read it all again."""


class Disconnected(Exception):
    """The client is of no more use, and a commit under way may or may not have happened.

    A new client settles that: it fences this one, and reads the offsets that the broker holds.
    """


class OutOfRange(Disconnected):
    """The broker no longer has the next offset of some partition."""


class IdempotenceRefused(Disconnected):
    """The cluster will not serve an idempotent producer."""


class AccessRefused(UserError):
    """The login lacks a right."""


class Limits(NamedTuple):
    """How long a client waits, and how much it fetches. The defaults suit a cluster not yet measured."""

    round_trip_s: float = 1.25
    transaction_s: float = 7.0
    fetch_bytes: int = 1 << 20  # From one broker at a time, as stored, so perhaps compressed.
    may_be_idempotent: bool = True

    @property
    def request_s(self) -> float:
        """A request may first need a connection, a login and a look-up."""
        return 5 + 12 * self.round_trip_s

    @property
    def write_s(self) -> float:
        """Long enough for a partition to get a new leader."""
        return self.request_s + 5

    @property
    def settle_s(self) -> float:
        """Long enough for a dead worker's transaction to time out, which holds up reading its offsets."""
        return self.request_s + 20


class Fetches(NamedTuple):
    """What a consumer has lately been receiving."""

    mean_bytes: float
    compression: float  # How many times larger they are once unpacked.


class TopicState(NamedTuple):
    name: str
    cluster_id: str
    id: str  # A topic that is deleted and created again gets a new one. Empty before Kafka 2.8.
    leaders: tuple[int | None, ...]  # Each partition's broker.
    replicas: int

    @property
    def partitions(self) -> range:
        return range(len(self.leaders))

    @property
    def leaderless(self) -> set[int]:
        return {partition for partition, leader in enumerate(self.leaders) if leader is None}

    @property
    def readable(self) -> set[int]:
        return set(self.partitions) - self.leaderless


class Bookmark(NamedTuple):
    """A committed offset, and the text that Kafka stores with it."""

    offset: int
    note: str


@dataclass
class Batch:
    """Input records as columns, in order within each partition."""

    values: list[bytes | None] = field(default_factory=list)
    keys: list[bytes | None] = field(default_factory=list)
    partitions: list[int] = field(default_factory=list)
    offsets: list[int] = field(default_factory=list)
    timestamps: list[int | None] = field(default_factory=list)  # In milliseconds.
    headers: list[Headers | None] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.values)

    def select(self, rows: Sequence[int]) -> "Batch":
        return Batch(*([column[row] for row in rows] for column in vars(self).values()))

    def next_offsets(self) -> Offsets:
        return {
            partition: last + 1
            for partition, last in dict(zip(self.partitions, self.offsets, strict=True)).items()
        }


def known_times(timestamps: list[int]) -> list[int | None]:
    """Kafka gives -1 for a record that has none."""
    return [None if time < 0 else time for time in timestamps] if -1 in timestamps else timestamps  # type: ignore[return-value]


class Outgoing(NamedTuple):
    topic: str
    values: Sequence[bytes | None]
    keys: Sequence[bytes | None]
    partitions: Sequence[int]  # BY_KEY hashes the key as Java's client does.
    headers: Sequence[Headers | None] = ()

    def records(self) -> Iterator[tuple[bytes | None, bytes | None, int, Headers | None]]:
        return zip(self.values, self.keys, self.partitions, self.headers or repeat(None), strict=False)


class Listener(Protocol):
    """Called from within `poll`, on its thread."""

    def on_assigned(self, partitions: Collection[int]) -> Offsets:
        """Returns where each one starts. This client never reads one that is left out."""

    def on_revoked(self, partitions: Collection[int], *, may_commit: bool) -> None: ...


class Cluster(Protocol):
    """Questions about topics. Their calls block and fail as a Client's do."""

    def describe(self, topic: str) -> Future[TopicState | None]:
        """Asks a broker afresh, without blocking. The answer is None if there is no such topic."""

    def create_topic(
        self, topic: str, partitions: int, replicas: int, config: Mapping[str, str], *, dry_run: bool = False
    ) -> None: ...

    def topic_config(self, topic: str) -> dict[str, str]:
        """Empty if the cluster will not say."""


class Client(Protocol):
    """One consumer of one topic and one producer, owned by one thread.

    Any call may block for some seconds, and may raise Disconnected or, where a setting is at
    fault, UserError.
    """

    @property
    def cluster(self) -> Cluster: ...

    @property
    def largest_request_bytes(self) -> int | None:
        """As the user has set it."""

    def set_limits(self, limits: Limits) -> None:
        """Call it before anything but the cluster is used."""

    def offset_ranges(self, partitions: Collection[int]) -> dict[int, range]:
        """The offsets that a read_committed reader can reach. Each partition needs a leader."""

    def offsets_at(self, partitions: Collection[int], time_ms: int) -> Offsets:
        """Each one's first record that is no older than that. Leaves out those that have none."""

    def committed(self, partitions: Collection[int]) -> dict[int, Bookmark]:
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

    def fetches(self) -> Fetches | None:
        """Does not block. None until they are known, or if `Limits.fetch_bytes` does not apply."""

    def start_producing(
        self,
        *,
        transactional_id: str | None,
        max_bytes: int,
        batch_bytes: int,
        on_progress: Callable[[], None],
    ) -> None:
        """`on_progress` is called during a long commit, for as long as the broker is taking results."""

    def send(self, outgoing: Outgoing) -> None:
        """Queues every record, waiting for room if need be. May raise Aborted."""

    def commit(self, offsets: Offsets, note: str, confirm: Callable[[], object]) -> None:
        """Waits until the broker has all that was sent, calls `confirm`, and only then commits.

        May raise Aborted. If `confirm` raises, nothing is committed.
        """

    def abort(self) -> None: ...

    def close(self) -> None:
        """Commits nothing, calls no listener, and does not raise."""
