"""Works out how far the input is compressed, which only librdkafka's statistics tell."""

import json


class CompressionMeter:
    def __init__(self) -> None:
        self.ratio: float | None = None
        self._received = self._unpacked = 0

    def read(self, statistics: str) -> None:
        totals = json.loads(statistics)
        received, unpacked = totals["rx_bytes"] - self._received, totals["rxmsg_bytes"] - self._unpacked
        self._received, self._unpacked = totals["rx_bytes"], totals["rxmsg_bytes"]
        if received > 0 and unpacked > 0:
            self.ratio = unpacked / received
