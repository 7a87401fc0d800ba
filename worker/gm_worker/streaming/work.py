"""What passes between the loop, the stage that it runs, and whoever watches."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import perf_counter
from typing import NamedTuple, Protocol

from gm_worker.kafka.contract import Batch, Outgoing
from gm_worker.streaming.topics import Destination


@dataclass
class Tally:
    outcomes: Counter[str] = field(default_factory=Counter)
    labels: Counter[tuple[str, str]] = field(default_factory=Counter)

    def add(self, other: "Tally") -> None:
        self.outcomes.update(other.outcomes)
        self.labels.update(other.labels)


class Work(NamedTuple):
    """A batch that has been started. On a GPU it runs on while the loop reads the next."""

    finish: Callable[[], tuple[list[Outgoing], Tally]]
    # For each message before its first post: why it was unreadable, or None for a skip or a delete.
    before_first_post: Sequence[str | None] = ()


class Stage(Protocol):
    """Turns input into output with no effect of its own, so any batch can be run again."""

    destinations: list[Destination]  # The output comes first.
    batches_in_flight: int

    @property
    def slowest_post_s(self) -> float:
        """What one post may cost where that is far more than most do, as with a second opinion. Else 0."""

    def start(self, batch: Batch) -> Work: ...


class Observer:
    """Hears how the loop is doing. This one keeps only totals; `Metrics` publishes everything."""

    def __init__(self) -> None:
        self.total = Tally()
        self.seconds: dict[str, float] = {}

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        started = perf_counter()
        yield
        self.seconds[stage] = self.seconds.get(stage, 0) + perf_counter() - started

    def committed(self, tally: Tally) -> None:
        self.total.add(tally)

    def progressed(self) -> None: ...

    def ready(self, is_ready: bool) -> None: ...

    def polled(self, batch_size: int) -> None: ...

    def lagging(self, *, records: int, seconds: float, partitions: int) -> None: ...

    def out_of_touch(self, seconds: float) -> None:
        """The cluster last answered so long ago, and the lag cannot be known."""

    def happened(self, event: str, count: int = 1) -> None:
        """One of metrics.EVENTS."""
