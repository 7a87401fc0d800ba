"""SIGTERM and Ctrl-C ask for a drain. A second Ctrl-C does not wait for it."""

import signal


class StopRequest:
    """Call it to learn whether a stop has been asked for."""

    def __init__(self) -> None:
        self._is_requested = False
        signal.signal(signal.SIGTERM, self.request)
        signal.signal(signal.SIGINT, self._interrupt)

    def __call__(self) -> bool:
        return self._is_requested

    def request(self, *_: object) -> None:
        self._is_requested = True

    def _interrupt(self, *_: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        self.request()
