"""How large a batch is, and when to commit."""

import math

from gm_worker.kafka.contract import Limits
from gm_worker.streaming.clock import Clock

_FIRST_SIZE = 500  # Until the model has shown its speed.
_SLOW_S = 1.0
_SLOWEST_BATCH_S = 5.0
_MOST_UNCOMMITTED = 50_000  # Well within the producer's queue.


class BatchSize:
    """Gives a slow model smaller batches, which keeps it within the poll and transaction timeouts."""

    def __init__(self, most: int) -> None:
        self._most = most
        self.wanted = min(most, _FIRST_SIZE)

    def within(self, slowest_post_s: float) -> int:
        """A run of cheap posts says nothing of a batch in which every post needs a second opinion."""
        return (
            min(self.wanted, max(int(_SLOWEST_BATCH_S / slowest_post_s), 1))
            if slowest_post_s
            else self.wanted
        )

    def learn(self, size: int, seconds: float) -> None:
        """`seconds` is how long a batch of `size` messages took, from its start to its results."""
        if seconds > _SLOW_S:
            self.wanted = max(int(size * _SLOW_S / seconds / 2), 1)
        elif size == self.wanted and seconds < _SLOW_S / 4:
            self.wanted = min(2 * size, self._most)


class CommitTimer:
    """Runs from the start of the first uncommitted batch, so a slow batch never holds a transaction open."""

    def __init__(self, interval_s: float, limits: Limits, clock: Clock) -> None:
        self._interval_s, self._longest_s, self._clock = interval_s, limits.transaction_s / 6, clock
        self._started_at = self._opened_at = 0.0
        self._uncommitted = 0
        self.last_commit_s = 0.0

    def add(self, messages: int, started_at: float) -> None:
        if not self.is_running:
            self._started_at, self._opened_at = started_at, self._clock.monotonic()
        self._uncommitted += messages

    def stop(self) -> None:
        self._uncommitted = 0

    @property
    def is_running(self) -> bool:
        return self._uncommitted > 0

    @property
    def open_s(self) -> float:
        """About how long the transaction has been open."""
        return self._clock.monotonic() - self._opened_at if self.is_running else 0

    @property
    def left_s(self) -> float:
        if not self.is_running:
            return math.inf
        return max(self._started_at + self._interval_s - self._clock.monotonic(), 0)

    def is_due(self, *, polled: int, wanted: int) -> bool:
        """A worker that is behind works for as long as a commit takes, so slow commits carry more."""
        is_behind = polled >= (1 if self.last_commit_s > _SLOW_S else wanted)
        if is_behind and self._uncommitted < _MOST_UNCOMMITTED:
            return not self.left_s and self.open_s >= min(self.last_commit_s, self._longest_s)
        return not self.left_s
