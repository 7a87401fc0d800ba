"""Twice a second: reports the lag, and looks for anything that holds the worker back."""

import logging

from gm_worker.kafka.contract import Batch, Client
from gm_worker.streaming.course import Course, NewClientNeeded
from gm_worker.streaming.lookout import Lookout
from gm_worker.streaming.offsets import Ledger

log = logging.getLogger(__name__)

_LOOK_EVERY_S = 0.5
_BACKLOG_RECORDS = 500


class Progress:
    def __init__(self, client: Client, course: Course, ledger: Ledger, lookout: Lookout) -> None:
        self._client, self._course, self._ledger, self._lookout = client, course, ledger, lookout
        self._clock = course.clock
        # Partitions whose start or end is unknown for want of a leader. This client never reads them.
        self.waiting: set[int] = set(course.finish_line.unknown if course.finish_line else ())
        self._report_due = 0.0
        self._last_timestamp_ms = 0
        self._leaderless_since: float | None = None

    def look(self, batch: Batch, *, in_flight: int) -> bool:
        """Call it straight after each poll. Returns whether it was time to report."""
        now = self._clock.monotonic()
        if batch:
            self._last_timestamp_ms = batch.timestamps[-1] or 0
        if now < self._report_due:
            return False
        self._report_due = now + _LOOK_EVERY_S
        self._lookout.glance()
        if self.waiting & self._lookout.topic.readable:
            raise NewClientNeeded("A partition has a leader again")
        lag = max(self._lag() - in_flight - len(batch), 0)
        self._fit_fetches(lag, now)
        is_waiting = lag and self._last_timestamp_ms > 0
        age_s = self._clock.time() - self._last_timestamp_ms / 1000 if is_waiting else 0
        self._course.observer.lagging(
            records=lag, seconds=max(age_s, self._leaderless_s(now)), partitions=len(self._ledger.committed)
        )
        return True

    def _lag(self) -> int:
        ledger = self._ledger
        return sum(max((self._client.end(key) or 0) - ledger.next_offset(key), 0) for key in ledger.committed)

    def _fit_fetches(self, lag: int, now: float) -> None:
        # An idle partition can end in a transaction marker, which counts as one record.
        has_backlog = lag > _BACKLOG_RECORDS + len(self._ledger.committed)
        fetches = self._client.fetches()
        if fetches and self._course.link.resize_fetches(fetches, has_backlog=has_backlog, now=now):
            raise NewClientNeeded("Fitting the size of fetches to this input and link")

    def _leaderless_s(self, now: float) -> float:
        """Posts may be waiting where they cannot be counted."""
        leaderless = self._lookout.topic.leaderless & (self._ledger.committed.keys() | self.waiting)
        if not leaderless:
            self._leaderless_since = None
            return 0
        if self._leaderless_since is None:
            self._leaderless_since = now
            log.warning("Partitions %s have no leader; going on with the others", sorted(leaderless))
        return now - self._leaderless_since
