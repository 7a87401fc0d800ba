"""Where this worker stands in each partition that it owns."""

from collections.abc import Collection

from gm_worker.kafka.contract import Batch, Offsets
from gm_worker.streaming.starts import Placement


class Ledger:
    def __init__(self) -> None:
        self.committed: Offsets = {}  # The first offset whose result is not yet committed.
        self.sent: Offsets = {}  # What the next commit will record.
        self.unsaved: set[int] = set()  # Partitions whose start the broker does not yet hold.
        self.to_rewind: set[int] = set()

    def take(self, placement: Placement) -> None:
        self.committed |= placement.offsets
        self.unsaved |= placement.fresh
        self.sent |= {partition: placement.offsets[partition] for partition in placement.moved}

    def release(self, partitions: Collection[int]) -> None:
        for partition in partitions:
            self.committed.pop(partition, None)
            self.sent.pop(partition, None)
            self.unsaved.discard(partition)
            self.to_rewind.discard(partition)

    def mark_committed(self) -> None:
        self.committed |= self.sent
        self.unsaved -= self.sent.keys()
        self.sent = {}

    def forget_sent(self) -> None:
        """Every partition is read again from its first uncommitted offset, not only those sent from."""
        self.sent = {}
        self.to_rewind = set(self.committed)

    def next_offset(self, partition: int) -> int:
        return self.sent.get(partition, self.committed[partition])


class FinishLine:
    """The end of each partition at one moment. Nothing past it is read or committed."""

    def __init__(self, partitions: Collection[int]) -> None:
        self.unknown = set(partitions)  # A partition's end cannot be known while it has no leader.
        self.unfinished = set(partitions)
        self._ranges: dict[int, range] = {}

    def draw(self, ranges: dict[int, range]) -> None:
        self._ranges |= ranges
        self.unknown -= ranges.keys()
        # An emptied partition counts until its owner has seen it, as it may hide a gap.
        self.unfinished -= {partition for partition, offsets in ranges.items() if not offsets.stop}

    def _end(self, partition: int) -> int:
        return self._ranges[partition].stop if partition in self._ranges else 0

    def trim(self, batch: Batch) -> Batch:
        if (offsets := batch.next_offsets()) == self.clip(offsets):
            return batch
        places = enumerate(zip(batch.partitions, batch.offsets, strict=True))
        return batch.select([row for row, (partition, offset) in places if offset < self._end(partition)])

    def clip(self, offsets: Offsets) -> Offsets:
        return {partition: min(offset, self._end(partition)) for partition, offset in offsets.items()}

    def reach(self, offsets: Offsets) -> None:
        known = offsets.keys() & self.unfinished - self.unknown
        self.unfinished -= {partition for partition in known if offsets[partition] >= self._end(partition)}

    def starts(self, partitions: Collection[int]) -> Offsets:
        return {
            partition: self._ranges[partition].start for partition in self._ranges.keys() & set(partitions)
        }
