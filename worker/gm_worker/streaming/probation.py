"""Keeps a wrong field setting from sending a whole topic to the dead letters."""

import time
from collections import Counter
from collections.abc import Callable

from gm_worker.streaming.work import Work
from gmcnn.errors import UserError

UNREADABLE_LIMIT = 1000

_QUIET_S = 3.0
_MOST_OTHERS_HELD = 20_000


class Probation:
    """Holds back a new group's output, from its first reject until a post is read or the rejects stop."""

    def __init__(self, is_new_group: Callable[[], bool]) -> None:
        self._is_new_group = is_new_group
        self._is_active = True
        self._reasons: list[str] = []
        self._others = 0  # Skips and deletes, which are read the same whatever the field settings.
        self._heard_at = 0.0

    def watch(self, work: Work, batch_size: int) -> None:
        if not self._is_active:
            return
        reasons = list(filter(None, work.before_first_post))
        # Asked late, as another worker of the group may have committed since this one joined.
        if reasons and not self._is_new_group():
            self._is_active = False
            return
        self._reasons += reasons
        self._others += len(work.before_first_post) - len(reasons)
        self._heard_at = time.monotonic() if reasons else self._heard_at
        if len(self._reasons) >= UNREADABLE_LIMIT:
            raise UserError(
                f"{UNREADABLE_LIMIT:,} messages were unreadable before any post, so nothing was committed: "
                f"{Counter(self._reasons).most_common(1)[0][0]}. See them with `gm-worker peek`, or give "
                "--allow-unreadable-start to send them to the dead letters."
            )
        self._is_active = len(work.before_first_post) == batch_size and self._others < _MOST_OTHERS_HELD

    def is_holding(self) -> bool:
        if self._reasons and time.monotonic() - self._heard_at > _QUIET_S:
            self._is_active = False
        return self._is_active and bool(self._reasons)

    def start_over(self) -> None:
        self._reasons, self._others = [], 0
