"""The real loop against librdkafka's in-process broker, for `demo` and `bench`."""

import time
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from gm_worker.process.runner import open_stream, tagging_job
from gm_worker.settings.worker import Settings
from gm_worker.streaming.tagging_stage import TaggingStage
from gm_worker.streaming.work import Observer, Tally
from gm_worker.tagging.tagger import Tagger, warm_up

# The mock broker has four partitions a topic and keeps 5 MiB of each, of the results too.
MAX_BYTES = 14 << 20

_PARTITIONS = 4
_INPUT, _OUTPUT = "posts", "tagged"


class Stopwatch(Observer):
    """Times from the first batch to the last commit, leaving out joining the group."""

    def __init__(self) -> None:
        super().__init__()
        self._started: tuple[float, float] | None = None
        self.wall_s = self.cpu_s = 0.0

    def polled(self, batch_size: int) -> None:
        if not self._started:
            self._started = (time.perf_counter(), time.process_time())
            self.seconds.clear()

    def committed(self, tally: Tally) -> None:
        super().committed(tally)
        if self._started and tally.outcomes:
            self.wall_s, self.cpu_s = (
                time.perf_counter() - self._started[0],
                time.process_time() - self._started[1],
            )


class Rehearsed(NamedTuple):
    stopwatch: Stopwatch
    results: list[bytes]


def rehearse(messages: Sequence[bytes], tagger: Tagger, options: dict[str, Any]) -> Rehearsed:
    """`options` are settings of `consume`."""
    host = Producer({"test.mock.num.brokers": 1, "log_level": 0})  # The broker lives as long as this does.
    (broker,) = host.list_topics(timeout=10).brokers.values()
    address = f"{broker.host}:{broker.port}"
    settings = Settings.of(
        **options,
        brokers=address,
        input_topic=_INPUT,
        output_topic=_OUTPUT,
        until_end=True,
        kafka=["session.timeout.ms=3000"],
    )
    for topic in (_INPUT, _OUTPUT, settings.stream.output.dead_letters):
        host.list_topics(topic, 10)  # It has no call that creates a topic; asking about one does.
    for number, message in enumerate(messages):
        host.produce(_INPUT, message, partition=number % _PARTITIONS)
    host.flush(30)
    warm_up(tagger.models)
    stopwatch = Stopwatch()
    job = tagging_job(settings.stream, partial(TaggingStage, settings, tagger, stopwatch, None))
    open_stream(settings.stream.connection, job, worker_id="rehearsal", observer=stopwatch).run(lambda: False)
    outcomes = stopwatch.total.outcomes
    return Rehearsed(stopwatch, _read_results(address, outcomes["post"] + outcomes["delete"]))


def _read_results(address: str, count: int) -> list[bytes]:
    results: list[Any] = []
    with Consumer(
        {"bootstrap.servers": address, "group.id": "reader", "enable.auto.commit": False, "log_level": 0}
    ) as reader:
        reader.assign(
            [TopicPartition(_OUTPUT, partition, OFFSET_BEGINNING) for partition in range(_PARTITIONS)]
        )
        while len(results) < count and (messages := reader.consume(count - len(results), 2)):
            results += [message.value() for message in messages if not message.error()]
    return results
