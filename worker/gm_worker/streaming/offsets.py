"""Where this worker stands in each partition that it owns."""

import time
from collections.abc import Collection

from gm_worker.kafka.contract import Batch, Client, Offsets


class Ledger:
    def __init__(self) -> None:
        # The first uncommitted offset. Kept here, as the broker has none before the first commit.
        self.committed: Offsets = {}
        self.sent: Offsets = {}  # What the next commit will record.
        self.to_rewind: set[int] = set()
        self.forgot_at = 0.0

    def release(self, partitions: Collection[int]) -> None:
        for partition in partitions:
            self.committed.pop(partition, None)
            self.sent.pop(partition, None)
            self.to_rewind.discard(partition)

    def mark_committed(self) -> None:
        self.committed |= self.sent
        self.sent = {}

    def forget_sent(self) -> None:
        """Every partition is read again from its first uncommitted offset, not only those sent from."""
        self.sent = {}
        self.to_rewind = set(self.committed)
        self.forgot_at = time.monotonic()

    def next_offset(self, partition: int) -> int:
        return self.sent.get(partition, self.committed[partition])


class FinishLine:
    """The end of each partition at one moment. Nothing past it is read or committed."""

    def __init__(self, ranges: dict[int, range]) -> None:
        self._ends = {partition: offsets.stop for partition, offsets in ranges.items()}
        self._starts = {partition: offsets.start for partition, offsets in ranges.items()}
        # An emptied partition counts until its owner has seen it, as it may hide a gap.
        self._unfinished = {partition for partition, end in self._ends.items() if end}

    def trim(self, batch: Batch) -> Batch:
        if (offsets := batch.next_offsets()) == self.clip(offsets):
            return batch
        places = enumerate(zip(batch.partitions, batch.offsets, strict=True))
        return batch.select(
            [row for row, (partition, offset) in places if offset < self._ends.get(partition, 0)]
        )

    def clip(self, offsets: Offsets) -> Offsets:
        return {partition: min(offset, self._ends.get(partition, 0)) for partition, offset in offsets.items()}

    def is_crossed(self, ledger: Ledger, client: Client | None) -> bool:
        """With a client, also asks how far the group's other workers are."""
        known = ledger.committed
        if client:
            others = self._unfinished - known.keys()
            known = self._starts | client.committed(others) | known
        self._unfinished = {
            partition for partition in self._unfinished if known.get(partition, 0) < self._ends[partition]
        }
        return not self._unfinished
