"""The loop reads the time only through this, so that a simulation can run it at any speed."""

from typing import Protocol


class Clock(Protocol):
    """The module `time` is the real one."""

    def monotonic(self) -> float: ...

    def time(self) -> float: ...

    def sleep(self, seconds: float, /) -> None: ...
