"""What a worker has learnt of its link to the cluster, which sets each new client's limits."""

from gm_worker.kafka.contract import Fetches, Limits

# A dead worker's open transaction holds up readers for this long, plus the broker's 10 s sweep.
_LEAST_TRANSACTION_S = 7.0
_MOST_TRANSACTION_S = 900.0  # By default a broker allows no more.
_PARTITIONS_A_ROUND_TRIP = 5  # librdkafka sends a request for each, and has five in flight.
_OTHER_ROUND_TRIPS = 10
_RECOVERED_S = 20.0

# librdkafka unpacks a whole fetch at once, and zstd can shrink a message 9,000 times.
_FIRST_FETCH_BYTES = 8 << 10
_UNPACKED_FETCH_BYTES = 8 << 20
_ENOUGH_FETCH_BYTES = 64 << 10  # With less, a fetch's own cost shows.
_ENOUGH_BYTES_PER_S = 25e6
_BACKLOG_S = 1.0


class Link:
    def __init__(self) -> None:
        self.may_be_idempotent = True
        self.limits = Limits()
        self._fetch_bytes: int | None = None
        self._slow_failures = 0
        self._committing_since: float | None = None
        self._backlog_since: float | None = None

    def fit(self, *, round_trip_s: float, output_partitions: int, input_brokers: int) -> Limits:
        """A transaction gets three times what it takes to write to every partition."""
        commit_s = round_trip_s * (output_partitions / _PARTITIONS_A_ROUND_TRIP + _OTHER_ROUND_TRIPS)
        transaction_s = max(4 + 3 * commit_s, _LEAST_TRANSACTION_S) * 2 ** min(
            max(self._slow_failures - 1, 0), 7
        )
        self._fetch_bytes = self._fetch_bytes or _FIRST_FETCH_BYTES // max(input_brokers, 1)
        self.limits = Limits(
            round_trip_s, min(transaction_s, _MOST_TRANSACTION_S), self._fetch_bytes, self.may_be_idempotent
        )
        return self.limits

    def is_slow(self, open_s: float) -> bool:
        """Whether a transaction that failed after so long may have run out of time."""
        return open_s > self.limits.transaction_s / 2

    def failed(self, *, open_s: float) -> None:
        """One slow failure may be an outage. From the second in a row, each doubles the time allowed."""
        self._slow_failures += self.is_slow(open_s)
        self._committing_since = None

    def committed(self, now: float) -> None:
        """One commit does not end a row of failures, as a new client's first is small."""
        self._committing_since = self._committing_since or now
        if now - self._committing_since > _RECOVERED_S:
            self._slow_failures = 0

    def resize_fetches(self, fetches: Fetches, *, has_backlog: bool, now: float) -> bool:
        """Fetches grow if they are too small for a backlog, but only as far as is safe to unpack.

        Returns whether their size has changed, which takes a new client.
        """
        self._backlog_since = (self._backlog_since or now) if has_backlog else None
        size, round_trip_s = self.limits.fetch_bytes, self.limits.round_trip_s
        enough = max(_ENOUGH_FETCH_BYTES, _ENOUGH_BYTES_PER_S * round_trip_s)
        safe = max(_UNPACKED_FETCH_BYTES / max(fetches.compression, 1), min(size, _FIRST_FETCH_BYTES))
        wanted = min(16 * enough, safe)
        # On a far link the next look may be a long commit away.
        has_lasted = has_backlog and now - (self._backlog_since or now) >= _BACKLOG_S - 20 * round_trip_s
        if (has_lasted and fetches.mean_bytes < enough and wanted > 3 * size) or safe < size / 4:
            self._fetch_bytes, self._backlog_since = int(wanted), None
            return True
        return False
