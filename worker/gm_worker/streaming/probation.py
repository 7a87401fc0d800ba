"""Keeps a wrong field setting from sending a whole topic to the dead letters."""

from collections import Counter
from collections.abc import Callable

from gm_worker.streaming.clock import Clock
from gm_worker.streaming.work import Work
from gmcnn.errors import UserError

UNREADABLE_LIMIT = 1000

_QUIET_S = 3.0
_MOST_OTHERS = 20_000


class Probation:
    """From a new group's first reject, it only looks ahead, until a post is read or the rejects stop.

    The batches that it looks at are dropped rather than held, as they may be large, and are then read again.
    """

    def __init__(self, is_new_group: Callable[[], bool], clock: Clock) -> None:
        self._is_new_group, self._clock = is_new_group, clock
        self._is_active = True
        self._reasons: list[str] = []
        self._others = 0  # Skips and deletes, which are read the same whatever the field settings.
        self._heard_at = 0.0
        self.has_dropped_batches = False

    def lets_through(self, work: Work, batch_size: int) -> bool:
        if self._is_active:
            self._watch(work, batch_size)
            self.has_dropped_batches |= self.is_holding()
        return not self.has_dropped_batches

    def _watch(self, work: Work, batch_size: int) -> None:
        reasons = list(filter(None, work.before_first_post))
        # Asked late, as another worker of the group may have committed since this one joined.
        if reasons and not self._reasons and not self._is_new_group():
            self._is_active = False
            return
        self._reasons += reasons
        self._others += len(work.before_first_post) - len(reasons)
        self._heard_at = self._clock.monotonic() if reasons else self._heard_at
        if len(self._reasons) >= UNREADABLE_LIMIT and self._is_new_group():
            raise UserError(
                f"{UNREADABLE_LIMIT:,} messages were unreadable before any post, so nothing was committed: "
                f"{Counter(self._reasons).most_common(1)[0][0]}. See them with `gm-worker peek`, or give "
                "--allow-unreadable-start to send them to the dead letters."
            )
        has_seen_enough = len(self._reasons) >= UNREADABLE_LIMIT or self._others >= _MOST_OTHERS
        self._is_active = len(work.before_first_post) == batch_size and not has_seen_enough

    def is_holding(self) -> bool:
        if self._reasons and self._clock.monotonic() - self._heard_at > _QUIET_S:
            self._is_active = False
        return self._is_active and bool(self._reasons)

    def start_over(self) -> None:
        self._reasons, self._others, self.has_dropped_batches = [], 0, False
