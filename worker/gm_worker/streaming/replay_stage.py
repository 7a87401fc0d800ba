"""The stage that `dead-letters replay` runs."""

from collections import Counter
from dataclasses import replace

from gm_worker.kafka.contract import Batch, Outgoing
from gm_worker.streaming.dead_letters import Letter
from gm_worker.streaming.work import Stage, Tally, Work

REPLAY_OUTCOMES = ("replayed", "rejected_again", "too_large", "from_another_topic")


class ReplayStage:
    """Hands each letter to the tagging stage as the message that it was, from where it first was."""

    def __init__(self, source_topic: str, tagging: Stage) -> None:
        self._source_topic, self._tagging = source_topic, tagging
        self.destinations, self.batches_in_flight = tagging.destinations, tagging.batches_in_flight
        self.slowest_post_s = tagging.slowest_post_s

    def start(self, batch: Batch) -> Work:
        letters = list(map(Letter.read, batch.headers))
        outcomes = list(map(self._outcome, letters))
        originals = replace(
            batch,
            partitions=[letter.partition for letter in letters],
            offsets=[letter.offset for letter in letters],
            timestamps=[letter.timestamp for letter in letters],
        ).select([row for row, outcome in enumerate(outcomes) if outcome == "replayed"])
        counts = Counter(outcomes)
        if not originals:
            return Work(lambda: ([], Tally(counts)))
        work = self._tagging.start(originals)

        def finish() -> tuple[list[Outgoing], Tally]:
            outgoing, tally = work.finish()
            rejects = tally.outcomes["reject"]
            counts.update(replayed=-rejects, rejected_again=rejects)
            return outgoing, Tally(counts)

        return Work(finish)

    def _outcome(self, letter: Letter) -> str:
        if letter.topic != self._source_topic:
            return "from_another_topic"
        return "too_large" if letter.truncated else "replayed"
