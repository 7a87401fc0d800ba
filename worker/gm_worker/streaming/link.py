"""What a worker has learnt of its link to the cluster, which sets each new client's limits."""

from gm_worker.kafka.contract import Limits

# A dead worker's open transaction holds up readers for this long, plus the broker's 10 s sweep.
_LEAST_TRANSACTION_S = 7.0
_MOST_TRANSACTION_S = 900.0  # By default a broker allows no more.
_PARTITIONS_A_ROUND_TRIP = 5  # librdkafka sends a request for each, and has five in flight.
_OTHER_ROUND_TRIPS = 10

# librdkafka unpacks a whole fetch at once, and zstd can shrink a message 9,000 times.
_FIRST_FETCH_BYTES = 8 << 10
_UNPACKED_FETCH_BYTES = 8 << 20
_GROWTH = 8
_WANTED_BYTES_PER_S = 100e6
_FAR_S = 0.05
_STARVED_LOOKS = 6
_STARVED_GAP_S = 1.5


class Link:
    def __init__(self) -> None:
        self.may_be_idempotent = True
        self.limits = Limits()
        self._fetch_bytes: int | None = None
        self._slow_failures, self._failed_at = 0, 0.0
        self._starved_looks, self._starved_at = 0, 0.0

    def fit(self, *, round_trip_s: float, output_partitions: int, input_brokers: int) -> Limits:
        """A transaction gets three times what it takes to write to every partition."""
        commit_s = round_trip_s * (output_partitions / _PARTITIONS_A_ROUND_TRIP + _OTHER_ROUND_TRIPS)
        transaction_s = max(4 + 3 * commit_s, _LEAST_TRANSACTION_S) * 2 ** max(self._slow_failures - 1, 0)
        self._fetch_bytes = self._fetch_bytes or _FIRST_FETCH_BYTES // max(input_brokers, 1)
        self.limits = Limits(
            round_trip_s, min(transaction_s, _MOST_TRANSACTION_S), self._fetch_bytes, self.may_be_idempotent
        )
        return self.limits

    def is_slow(self, open_s: float) -> bool:
        """Whether a transaction that failed after so long may have run out of time."""
        return open_s > self.limits.transaction_s / 2

    def failed(self, *, open_s: float, now: float) -> None:
        """One slow failure may be an outage. From the second in a row, each doubles the time allowed."""
        is_in_a_row = now - self._failed_at < 2 * self.limits.transaction_s + 30
        self._slow_failures = (self._slow_failures * is_in_a_row + 1) * self.is_slow(open_s)
        self._failed_at = now

    def resize_fetches(self, *, is_starved: bool, compression: float, now: float) -> bool:
        """Fetches grow while they hold the worker back, but only as far as is safe to unpack.

        Returns whether their size has changed, which takes a new client.
        """
        is_in_a_row = now - self._starved_at < _STARVED_GAP_S
        self._starved_looks, self._starved_at = (self._starved_looks * is_in_a_row + 1) * is_starved, now
        size, round_trip_s = self.limits.fetch_bytes, self.limits.round_trip_s
        safe = max(_UNPACKED_FETCH_BYTES / max(compression, 1), min(size, _FIRST_FETCH_BYTES))
        wanted = min(max(_GROWTH * size, _WANTED_BYTES_PER_S * round_trip_s), safe)
        has_starved = self._starved_looks >= (1 if round_trip_s > _FAR_S else _STARVED_LOOKS)
        if (has_starved and wanted > 3 * size) or safe < size / 4:
            self._fetch_bytes, self._starved_looks = int(wanted), 0
            return True
        return False
