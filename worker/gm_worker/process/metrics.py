"""Every metric. They are updated once a batch, and posts are counted only when they are committed."""

import time
from collections import Counter as Counts
from collections.abc import Callable
from weakref import WeakKeyDictionary

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from gm_worker.streaming.work import Observer, Tally
from gm_worker.tagging.tagger import ServedModel, Tagger
from gmcnn.posts.reading import OUTCOMES

EVENTS = {
    "registry_waits": "Batches put off because the schema registry did not answer.",
    "rebalances": "Times that this worker's partitions were assigned anew.",
    "aborts": "Times that uncommitted work was dropped, to be read again.",
    "reconnects": "Times that the Kafka clients were replaced after a failure.",
    "missed_records": "Input records that the broker deleted before they were read.",
    "recreated_inputs": "Times that the input was found to have been deleted and created again.",
    "model_swaps": "Models replaced without a restart.",
    "model_load_failures": "Changed models that could not be loaded; the old one went on serving.",
}


class Metrics(Observer):
    def __init__(self, tagger: Tagger, *, redis_is_up: Callable[[], bool]) -> None:
        super().__init__()
        self.registry = CollectorRegistry()
        self._tagger, self._redis_is_up = tagger, redis_is_up
        self._published: WeakKeyDictionary[ServedModel, Counts[str]] = WeakKeyDictionary()
        self._served: set[tuple[str, ...]] = set()

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"gm_worker_{name}", meaning, labels, registry=self.registry)

        def gauge(name: str, meaning: str, *labels: str, across_processes: str) -> Gauge:
            mode = f"live{across_processes}"
            return Gauge(f"gm_worker_{name}", meaning, labels, registry=self.registry, multiprocess_mode=mode)  # type: ignore[arg-type]

        self._posts = counter(
            "posts", "Committed input, by outcome: post, delete, skip or reject.", "outcome"
        )
        self._tags = counter("tags", "Committed tags.", "task", "label")
        self._stage_seconds = counter(
            "stage_seconds", "Time in poll, read, classify, write, send and commit.", "stage"
        )
        self._words = counter("words", "Tokens read.", "task")
        self._unknown_words = counter("unknown_words", "Tokens that the model's vocabulary lacks.", "task")
        self._lookups = counter(
            "vocabulary_lookups",
            "Unknown words, by what answered: process, redis or resolver.",
            "answered_by",
        )
        self._second_opinions = counter(
            "second_opinions",
            "Posts of a model with a teacher: sure, scored by the teacher, or a copy of one that was.",
            "task",
            "outcome",
        )
        self._events = {name: counter(name, meaning) for name, meaning in EVENTS.items()}
        self._batch_size = Histogram(
            "gm_worker_batch_size",
            "Messages in a batch.",
            buckets=(1, 4, 16, 64, 256, 1024, 4096),
            registry=self.registry,
        )
        self._lag = gauge(
            "lag_records", "Records not yet read in the partitions owned.", across_processes="sum"
        )
        self._lag_seconds = gauge(
            "lag_seconds",
            "Age of the last record read while any wait, or how long a partition has been out of reach.",
            across_processes="max",
        )
        self._partitions = gauge("partitions", "Partitions owned.", across_processes="sum")
        self._progress = gauge(
            "last_progress_timestamp_seconds", "When the loop last went round.", across_processes="min"
        )
        self._ready = gauge("ready", "Processes that are warm and connected.", across_processes="sum")
        self._redis_up = gauge("redis_up", "1 while Redis is in use.", across_processes="min")
        self._model = gauge(
            "model", "1 for each model served.", "task", "fingerprint", "device", across_processes="max"
        )
        for outcome in OUTCOMES:
            self._posts.labels(outcome)
        self.progressed()

    def committed(self, tally: Tally) -> None:
        super().committed(tally)
        for outcome, count in tally.outcomes.items():
            self._posts.labels(outcome).inc(count)
        for (task, label), count in tally.labels.items():
            self._tags.labels(task, label).inc(count)

    def progressed(self) -> None:
        self._progress.set(time.time())

    def ready(self, is_ready: bool) -> None:
        self._ready.set(is_ready)

    def polled(self, batch_size: int) -> None:
        self._batch_size.observe(batch_size)

    def happened(self, event: str, count: int = 1) -> None:
        self._events[event].inc(count)

    def out_of_touch(self, seconds: float) -> None:
        self._lag_seconds.set(seconds)
        self._partitions.set(0)

    def lagging(self, *, records: int, seconds: float, partitions: int) -> None:
        self._lag.set(records)
        self._lag_seconds.set(seconds)
        self._partitions.set(partitions)
        self._redis_up.set(self._redis_is_up())
        for stage in list(self.seconds):
            self._stage_seconds.labels(stage).inc(self.seconds.pop(stage))
        self._publish_models()

    def _publish_models(self) -> None:
        served: set[tuple[str, ...]] = set()
        for model in self._tagger.models:
            served.add((model.task, model.fingerprint, model.device))
            if not model.classifier:
                continue
            encoder, resolver = model.classifier.encoder, model.classifier.encoder.resolver
            counts = Counts(
                words=encoder.token_count,
                unknown=encoder.unknown_count,
                process=resolver.local_hits,
                redis=resolver.shared_hits,
                resolver=resolver.misses,
            )
            opinion = model.classifier.second_opinion
            counts.update(opinion.counts if opinion else {})
            new, self._published[model] = counts - self._published.get(model, Counts()), counts
            self._words.labels(model.task).inc(new["words"])
            self._unknown_words.labels(model.task).inc(new["unknown"])
            for source in ("process", "redis", "resolver"):
                self._lookups.labels(source).inc(new[source])
            for outcome in ("sure", "scored", "copy") if opinion else ():
                self._second_opinions.labels(model.task, outcome).inc(new[outcome])
        for labels in served ^ self._served:
            self._model.labels(*labels).set(labels in served)
        self._served = served
