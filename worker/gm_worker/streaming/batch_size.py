"""Gives a slow model smaller batches, which keeps it within the poll and transaction timeouts."""

_FIRST_SIZE = 500  # Until the model has shown its speed.
_SLOW_S = 1.0


class BatchSize:
    def __init__(self, most: int) -> None:
        self._most = most
        self.wanted = min(most, _FIRST_SIZE)

    def learn(self, size: int, seconds: float) -> None:
        """`seconds` is how long a batch of `size` messages took, from its start to its results."""
        if seconds > _SLOW_S:
            self.wanted = max(int(size * _SLOW_S / seconds / 2), 1)
        elif size == self.wanted and seconds < _SLOW_S / 4:
            self.wanted = min(2 * size, self._most)
