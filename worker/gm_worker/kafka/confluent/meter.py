"""Works out how large and how compressed the fetches are, which only librdkafka's statistics tell."""

import json

from gm_worker.kafka.contract import Fetches


class FetchMeter:
    def __init__(self) -> None:
        self.latest: Fetches | None = None
        self._totals = [0, 0, 0]

    def read(self, statistics: str) -> None:
        report = json.loads(statistics)
        totals = [report["rx"], report["rx_bytes"], report["rxmsg_bytes"]]
        answers, received, unpacked = (new - old for new, old in zip(totals, self._totals, strict=True))
        self._totals = totals
        if min(answers, received, unpacked) > 0:
            self.latest = Fetches(mean_bytes=received / answers, compression=unpacked / received)
