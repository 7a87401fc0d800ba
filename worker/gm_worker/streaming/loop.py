"""Poll, run the stage, send, commit. One thread owns the client and every offset.

Three rules keep posts from being lost or repeated:
- An offset is committed only together with, or after, the results of all records before it.
- After an abort or a rebalance, every owned partition is read again from its first uncommitted offset.
- When a commit's outcome is unknown, this loop ends; the next one starts from what the broker holds.
"""

import logging
import time
from collections import deque
from collections.abc import Callable, Collection
from typing import NamedTuple

from gm_worker.kafka.contract import REQUEST_TIMEOUT_S, Aborted, Batch, Client, Disconnected, Offsets
from gm_worker.settings.stream import LoopSettings
from gm_worker.streaming.batch_size import BatchSize
from gm_worker.streaming.offsets import FinishLine, Ledger
from gm_worker.streaming.probation import Probation
from gm_worker.streaming.work import Observer, Stage, Tally, Work

log = logging.getLogger(__name__)

_IDLE_S = 0.1
_REPORT_EVERY_S = 0.5
_SETTLED_S = 20.0


class _InFlight(NamedTuple):
    work: Work
    offsets: Offsets
    size: int
    started_at: float


class Loop:
    def __init__(
        self,
        client: Client,
        stage: Stage,
        settings: LoopSettings,
        *,
        observer: Observer,
        probation: Probation,
        finish_line: FinishLine | None,
        was_out_of_range: bool,
    ) -> None:
        self._client, self._stage, self._settings = client, stage, settings
        self._observer, self._probation, self._finish_line = observer, probation, finish_line
        self._ledger = Ledger()
        self._in_flight: deque[_InFlight] = deque()
        self._tally = Tally()
        self._commit_due: float | None = None
        self._batch_size = BatchSize(settings.batch_size)
        self._was_rebalanced, self._was_out_of_range = False, was_out_of_range
        self._last_timestamp_ms = 0
        self._busy_at = self._report_due = time.monotonic()
        self._failing_since: float | None = None
        self.has_been_healthy = False  # It has committed, or has long had nothing to do.

    def run(self, should_stop: Callable[[], bool]) -> None:
        """Returns once told to stop, or at the finish line, with all that was read committed."""
        self._client.join(self)
        finish_line = self._finish_line
        while not should_stop() and not (finish_line and finish_line.is_crossed(self._ledger, None)):
            self._observer.progressed()
            self._attempt(self._step)
        self._attempt(self._commit)

    def _attempt(self, action: Callable[[], None]) -> None:
        try:
            action()
        except Aborted as cause:
            log.info("Reading again from the last commit: %s", cause)
            self._observer.happened("aborts")
            self._abandon()
            self._failing_since = self._failing_since or time.monotonic()
            if time.monotonic() - self._failing_since > self._settings.outage_limit_s / 10:
                raise Disconnected(f"Every commit fails: {cause}.") from None

    def _step(self) -> None:
        batch = self._poll()
        started = time.monotonic()
        if batch:
            self._start(batch)
            # Timed from the batch's start, so that a slow batch never holds a transaction open.
            self._commit_due = self._commit_due or started + self._settings.commit_interval_ms / 1000
        if not self._probation.is_holding():
            self._send(keep=self._stage.batches_in_flight if batch else 0)
            if self._commit_due and time.monotonic() >= self._commit_due:
                self._commit()
        if started >= self._report_due:
            self._report(is_idle=not batch)

    def _poll(self) -> Batch:
        ledger = self._ledger
        ledger.to_rewind = {
            partition
            for partition in ledger.to_rewind
            if not self._client.seek(partition, ledger.committed[partition])
        }
        if ledger.to_rewind and time.monotonic() - ledger.forgot_at > REQUEST_TIMEOUT_S:
            raise Disconnected(f"Partitions {sorted(ledger.to_rewind)} cannot be rewound.")
        idle_s = _IDLE_S
        if self._commit_due and not self._probation.is_holding():
            idle_s = 0 if self._in_flight else min(max(self._commit_due - time.monotonic(), 0), _IDLE_S)
        with self._observer.timing("poll"):
            batch = self._client.poll(
                self._batch_size.wanted, idle_s=idle_s, fill_s=self._settings.batch_wait_ms / 1000
            )
        if ledger.to_rewind and not self._was_rebalanced:
            ledger.to_rewind = set(ledger.committed)
            return Batch()
        if self._was_rebalanced:
            # The batch may hold records from before the change. Settle, and read them again.
            self._was_rebalanced = False
            self._commit()
            self._abandon()
            return Batch()
        return self._finish_line.trim(batch) if self._finish_line else batch

    def _start(self, batch: Batch) -> None:
        self._busy_at = time.monotonic()
        self._observer.polled(len(batch))
        self._last_timestamp_ms = self._client.timestamp_ms(batch.records[-1])
        work = self._stage.start(batch)
        self._probation.watch(work, len(batch))
        self._in_flight.append(_InFlight(work, batch.next_offsets(), len(batch), self._busy_at))

    def _send(self, *, keep: int) -> None:
        while len(self._in_flight) > keep:
            work, offsets, size, started_at = self._in_flight.popleft()
            outgoing, tally = work.finish()
            with self._observer.timing("send"):
                for records in outgoing:
                    self._client.send(records)
            self._batch_size.learn(size, time.monotonic() - started_at)
            self._ledger.sent |= offsets
            self._tally.add(tally)

    def _commit(self) -> None:
        if self._probation.is_holding():
            return
        self._send(keep=0)
        if self._ledger.sent:
            with self._observer.timing("commit"):
                self._client.commit(self._ledger.sent)
            self._ledger.mark_committed()
            self._observer.committed(self._tally)
            self.has_been_healthy, self._failing_since = True, None
        self._tally, self._commit_due = Tally(), None

    def _abandon(self) -> None:
        self._in_flight.clear()
        self._tally, self._commit_due = Tally(), None
        self._probation.start_over()
        self._ledger.forget_sent()
        self._client.abort()

    def _report(self, *, is_idle: bool) -> None:
        self._report_due = time.monotonic() + _REPORT_EVERY_S
        ledger, client = self._ledger, self._client
        if is_idle and not (self._in_flight or ledger.sent or ledger.to_rewind):
            # Transaction markers take up offsets but are never delivered; the lag would never reach 0.
            positions = {partition: client.position(partition) or 0 for partition in ledger.committed}
            positions = self._finish_line.clip(positions) if self._finish_line else positions
            ledger.sent = {
                partition: offset
                for partition, offset in positions.items()
                if offset > ledger.committed[partition]
            }
            self._commit()
            if self._finish_line:
                self._finish_line.is_crossed(ledger, client)
        lag = sum(
            max((client.end(partition) or 0) - ledger.next_offset(partition), 0)
            for partition in ledger.committed
        )
        if is_idle and not self._commit_due and time.monotonic() - self._busy_at > _SETTLED_S:
            self.has_been_healthy, self._failing_since = True, None
        age_s = (
            max(time.time() - self._last_timestamp_ms / 1000, 0) if lag and self._last_timestamp_ms > 0 else 0
        )
        self._observer.lagging(records=lag, seconds=age_s, partitions=len(ledger.committed))

    def on_assigned(self, partitions: Collection[int]) -> Offsets:
        self._was_rebalanced = True
        self._attempt(self._commit)  # Reading the new offsets may wait on a dead worker's transaction.
        starts = self._client.committed(partitions)
        for partition, available in self._client.offset_ranges(partitions).items():
            start = starts.setdefault(partition, available.start)
            # Past the end may only mean past an open transaction, unless the broker has said otherwise.
            if start < available.start or (start > available.stop and self._was_out_of_range):
                starts[partition] = self._start_after_gap(partition, start, available)
        self._ledger.committed |= starts
        self._observer.happened("rebalances")
        log.info("Reading partitions %s", sorted(self._ledger.committed))
        return starts

    def on_revoked(self, partitions: Collection[int], *, may_commit: bool) -> None:
        self._was_rebalanced = True
        if may_commit:
            self._attempt(self._commit)
        self._abandon()
        self._ledger.release(partitions)

    def _start_after_gap(self, partition: int, committed: int, available: range) -> int:
        """The broker no longer has the group's next record. Says so, and goes on from the earliest."""
        if committed < available.start:
            missed = available.start - committed
            self._observer.happened("missed_records", missed)
            log.error(
                "Gap in partition %d: the broker deleted %d records before they were read", partition, missed
            )
        else:
            log.error(
                "Partition %d now ends before offset %d; reading it from its start", partition, committed
            )
        self._ledger.sent[partition] = available.start
        return available.start
