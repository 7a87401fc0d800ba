"""Keeps a wrong field setting from sending a whole topic to the dead letters."""

import time
from collections import Counter
from collections.abc import Callable

from gm_worker.streaming.work import Work
from gmcnn.errors import UserError

UNREADABLE_LIMIT = 1000

_QUIET_S = 3.0


class Probation:
    """Holds back a new group's output until a message proves readable, or the input goes quiet."""

    def __init__(self, is_new_group: Callable[[], bool]) -> None:
        self._is_new_group = is_new_group
        self._is_active = True
        self._reasons: list[str] = []
        self._heard_at = 0.0

    def watch(self, work: Work, batch_size: int) -> None:
        if not self._is_active:
            return
        # Asked late, as another worker of the group may have committed since this one joined.
        if not work.leading_rejects or not self._is_new_group():
            self._is_active = False
            return
        self._reasons += work.leading_rejects
        self._heard_at = time.monotonic()
        if len(self._reasons) >= UNREADABLE_LIMIT:
            raise UserError(
                f"The first {UNREADABLE_LIMIT:,} messages are all unreadable, so nothing was committed: "
                f"{Counter(self._reasons).most_common(1)[0][0]}. See them with `gm-worker peek`, or give "
                "--allow-unreadable-start to send them to the dead letters."
            )
        self._is_active = len(work.leading_rejects) == batch_size

    def is_holding(self) -> bool:
        if self._reasons and time.monotonic() - self._heard_at > _QUIET_S:
            self._is_active = False
        return self._is_active and bool(self._reasons)

    def start_over(self) -> None:
        self._reasons = []
