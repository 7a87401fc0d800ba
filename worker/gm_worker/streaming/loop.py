"""Poll, run the stage, send, commit. One thread owns the client and every offset.

Four rules keep posts from being lost or repeated:
- An offset is committed only together with, or after, the results of all records before it.
- After an abort or a rebalance, every owned partition is read again from its first uncommitted offset.
- A commit goes ahead only if the input, asked about after the last poll, is still the same topic.
- When a commit's outcome is unknown, this loop ends; the next one starts from what the broker holds.
"""

import logging
import math
from collections import deque
from collections.abc import Callable, Collection
from typing import NamedTuple

from gm_worker.kafka.contract import Aborted, Batch, Client, Disconnected, NotNow, Offsets
from gm_worker.streaming.bookmarks import committed_offsets, note_for
from gm_worker.streaming.course import Course, NewClientNeeded
from gm_worker.streaming.lookout import Lookout
from gm_worker.streaming.offsets import Ledger
from gm_worker.streaming.pace import BatchSize, CommitTimer
from gm_worker.streaming.probation import Probation
from gm_worker.streaming.progress import Progress
from gm_worker.streaming.work import Stage, Tally, Work

log = logging.getLogger(__name__)

_IDLE_S = 0.1
_LONG_BATCH_S = 0.1  # Low, as one message may hold many posts.
_REWIND_S = 5.0
_SETTLED_S = 20.0
_WAIT_S, _WARN_EVERY_S = 0.5, 30.0


class _InFlight(NamedTuple):
    work: Work
    offsets: Offsets
    size: int
    started_at: float


class Loop:
    """It lasts as long as its client."""

    def __init__(
        self, client: Client, stage: Stage, course: Course, lookout: Lookout, probation: Probation
    ) -> None:
        self._client, self._stage, self._course = client, stage, course
        self._lookout, self._probation = lookout, probation
        self._settings, self._observer, self._now = course.settings, course.observer, course.clock.monotonic
        self._ledger = Ledger()
        self._progress = Progress(client, course, self._ledger, lookout)
        self._in_flight: deque[_InFlight] = deque()
        self._tally = Tally()
        self._batch_size = BatchSize(self._settings.batch_size)
        self.timer = CommitTimer(self._settings.commit_interval_ms / 1000, course.link.limits, course.clock)
        self._was_rebalanced = False
        self._busy_at = self._abandoned_at = self._now()
        self._warned_at = -math.inf
        self._failing_since: float | None = None
        self.has_been_healthy = False  # It has committed, or has long had nothing to do.

    def run(self, should_stop: Callable[[], bool]) -> None:
        """Returns once told to stop, or at the finish line, with all that was read committed."""
        self._client.join(self)
        finish_line = self._course.finish_line
        try:
            while not should_stop() and (not finish_line or finish_line.unfinished):
                self._observer.progressed()
                self._attempt(self._step)
                if finish_line:
                    finish_line.reach(self._ledger.committed)
        except NewClientNeeded:
            self._attempt(self._commit)
            raise
        self._attempt(self._commit)

    def _attempt(self, action: Callable[[], None]) -> None:
        try:
            action()
        except Aborted as cause:
            if self._course.link.is_slow(self.timer.open_s):  # The next client may be given more time.
                raise Disconnected(f"A commit took too long: {cause}.") from None
            log.info("Reading again from the last commit: %s", cause)
            self._observer.happened("aborts")
            self._abandon()
            self._failing_since = self._failing_since or self._now()
            if self._now() - self._failing_since > self._settings.outage_limit_s / 10:
                raise Disconnected(f"Every commit fails: {cause}.") from None

    def _step(self) -> None:
        size = self._batch_size.within(self._stage.slowest_post_s)
        batch = self._poll(size)
        is_time_to_look = self._progress.look(batch, in_flight=sum(one.size for one in self._in_flight))
        if batch:
            if len(batch) * self._stage.slowest_post_s > _LONG_BATCH_S:  # It could outlast the transaction.
                self._commit()
            self._start(batch)
        if self._probation.has_dropped_batches:
            if not self._probation.is_holding():
                self._settle()
        else:
            self._send(keep=self._stage.batches_in_flight if batch else 0)
            if is_time_to_look and not batch and not self.timer.is_running and not self._ledger.to_rewind:
                self._use_idle_time()
        if self.timer.is_due(polled=len(batch), wanted=size):
            self._commit()

    def _poll(self, size: int) -> Batch:
        ledger, client = self._ledger, self._client
        ledger.to_rewind = {key for key in ledger.to_rewind if not client.seek(key, ledger.committed[key])}
        if ledger.to_rewind and self._now() - self._abandoned_at > _REWIND_S:
            raise Disconnected(f"Partitions {sorted(ledger.to_rewind)} cannot be rewound.")
        idle_s = 0 if self._in_flight else min(self.timer.left_s, _IDLE_S)
        with self._observer.timing("poll"):
            batch = client.poll(size, idle_s=idle_s, fill_s=self._settings.batch_wait_ms / 1000)
        if self._was_rebalanced:  # The batch may hold records from before the change.
            self._was_rebalanced = False
            self._settle()
            return Batch()
        if ledger.to_rewind:
            ledger.to_rewind = set(ledger.committed)
            return Batch()
        return self._course.finish_line.trim(batch) if self._course.finish_line else batch

    def _start(self, batch: Batch) -> None:
        self._busy_at = self._now()
        self._observer.polled(len(batch))
        try:
            work = self._stage.start(batch)
        except NotNow as cause:
            return self._wait(cause)
        if self._probation.lets_through(work, len(batch)):
            self._save_starts()
            self.timer.add(len(batch), self._busy_at)
            self._in_flight.append(_InFlight(work, batch.next_offsets(), len(batch), self._busy_at))
        return None

    def _wait(self, cause: NotNow) -> None:
        """It stays in the group, and reads the batch again."""
        if self._now() - self._warned_at > _WARN_EVERY_S:
            log.warning("%s Waiting for it; nothing is lost.", cause)
            self._warned_at = self._now()
        self._observer.happened("registry_waits")
        self._course.clock.sleep(_WAIT_S)
        self._settle()

    def _send(self, *, keep: int) -> None:
        while len(self._in_flight) > keep:
            work, offsets, size, started_at = self._in_flight.popleft()
            outgoing, tally = work.finish()
            with self._observer.timing("send"):
                for records in outgoing:
                    self._client.send(records)
            self._batch_size.learn(size, self._now() - started_at)
            self._ledger.sent |= offsets
            self._tally.add(tally)

    def _save_starts(self) -> None:
        """Before the first result, so that a group that has written results always has offsets."""
        ledger = self._ledger
        if ledger.unsaved:
            self._commit_offsets({key: ledger.committed[key] for key in ledger.unsaved}, is_start=True)
            ledger.unsaved = set()

    def _commit(self) -> None:
        self._send(keep=0)
        if self._course.starts.skips_posts:  # Otherwise the next owner would skip those that came since.
            self._save_starts()
        started_at = self._now()
        if self._ledger.sent:
            self._commit_offsets(self._ledger.sent, is_start=False)
            self._ledger.mark_committed()
            self._observer.committed(self._tally)
            self.has_been_healthy, self._failing_since = True, None
            self._course.link.committed(self._now())
            self.timer.last_commit_s = self._now() - started_at
        self._tally = Tally()
        self.timer.stop()

    def _commit_offsets(self, offsets: Offsets, *, is_start: bool) -> None:
        lookout = self._lookout
        with self._observer.timing("commit"):
            lookout.ask()  # The answer comes while the results are on their way.
            self._client.commit(offsets, note_for(lookout.topic, is_start=is_start), lookout.wait)

    def _settle(self) -> None:
        """Commits the work in hand, and reads again whatever else has been polled."""
        self._commit()
        self._abandon()

    def _abandon(self) -> None:
        self._in_flight.clear()
        self._tally, self._abandoned_at = Tally(), self._now()
        self.timer.stop()
        self._probation.start_over()
        self._ledger.forget_sent()
        self._client.abort()

    def _use_idle_time(self) -> None:
        ledger, finish_line = self._ledger, self._course.finish_line
        # Transaction markers take up offsets but are never delivered; the lag would never reach 0.
        positions = {partition: self._client.position(partition) or 0 for partition in ledger.committed}
        positions = finish_line.clip(positions) if finish_line else positions
        ledger.sent = {key: offset for key, offset in positions.items() if offset > ledger.committed[key]}
        self._commit()
        if finish_line:
            others = finish_line.unfinished - ledger.committed.keys()
            committed = committed_offsets(self._client, self._lookout.topic, others)
            finish_line.reach(finish_line.starts(others) | committed)
        if self._now() - self._busy_at > _SETTLED_S:
            self.has_been_healthy, self._failing_since = True, None

    def on_assigned(self, partitions: Collection[int]) -> Offsets:
        self._was_rebalanced = True
        self._attempt(self._commit)  # Reading the new offsets may wait on a dead worker's transaction.
        self._lookout.ask()
        topic, waiting = self._lookout.wait(), self._progress.waiting
        placement = self._course.starts.place(self._client, topic, set(partitions) - waiting)
        waiting |= set(partitions) - placement.offsets.keys()
        self._ledger.take(placement)
        self._observer.happened("rebalances")
        log.info("Reading partitions %s", sorted(self._ledger.committed))
        return placement.offsets

    def on_revoked(self, partitions: Collection[int], *, may_commit: bool) -> None:
        self._was_rebalanced = True
        if may_commit:
            self._attempt(self._commit)
        self._abandon()
        self._ledger.release(partitions)
