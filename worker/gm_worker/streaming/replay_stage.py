"""The stage that `dead-letters replay` runs."""

from collections import Counter

from gm_worker.kafka.contract import Batch, Client, Outgoing
from gm_worker.streaming.dead_letters import REPLAYS_HEADER, Letter, record_bytes, users_headers
from gm_worker.streaming.topics import existing_partitions, prepare_destination
from gm_worker.streaming.work import Tally, Work

MAX_REPLAYS = 3
REPLAY_OUTCOMES = ("replayed", "replayed_too_often", "too_large", "from_another_topic")


class ReplayStage:
    """Puts dead letters back on the topic that they came from.

    It cannot loop: a run stops at the letters that were there when it began, and a message that has
    come back MAX_REPLAYS times is not sent again.
    """

    batches_in_flight = 0

    def __init__(self, topic: str, client: Client, _partition_count: int) -> None:
        self._client = client
        self._topic = prepare_destination(client, topic, len(existing_partitions(client, topic)))
        self.destinations = [self._topic]

    def start(self, batch: Batch) -> Work:
        outcomes: Counter[str] = Counter()
        rows, partitions, all_headers = [], [], []
        for row, record in enumerate(batch.records):
            original = self._client.headers(record)
            letter = Letter.read(original)
            headers = [*users_headers(original), (REPLAYS_HEADER, b"%d" % (letter.replays + 1))]
            outcome = self._outcome(letter, record_bytes(batch.keys[row], batch.values[row], headers))
            outcomes[outcome] += 1
            if outcome == "replayed":
                rows.append(row)
                partitions.append(letter.partition % self._topic.partition_count)
                all_headers.append(headers)
        replayed = batch.select(rows)
        outgoing = Outgoing(self._topic.name, replayed.values, replayed.keys, partitions, all_headers)
        return Work(lambda: ([outgoing], Tally(outcomes)))

    def _outcome(self, letter: Letter, size: int) -> str:
        if letter.topic != self._topic.name:
            return "from_another_topic"
        if letter.truncated or size > self._topic.room:
            return "too_large"
        return "replayed_too_often" if letter.replays >= MAX_REPLAYS else "replayed"
