"""The stage that `consume` runs: messages in; results and dead letters out."""

from collections import Counter
from dataclasses import replace
from itertools import repeat

import numpy as np

from gm_worker.kafka.contract import Batch, Client, Outgoing, TopicState, Unframe
from gm_worker.settings.worker import Settings
from gm_worker.streaming.compaction import distinct_keys, with_tombstones
from gm_worker.streaming.dead_letters import carried_headers, dead_letters, record_bytes
from gm_worker.streaming.routes import Router
from gm_worker.streaming.topics import Destination, prepare_dead_letters, prepare_output
from gm_worker.streaming.work import Observer, Tally, Work
from gm_worker.tagging.encoding import encode_results
from gm_worker.tagging.tagger import Tagged, Tagger
from gmcnn.posts.batches import BatchReader, Readings


class TaggingStage:
    def __init__(
        self,
        settings: Settings,
        tagger: Tagger,
        observer: Observer,
        unframe: Unframe | None,
        client: Client,
        source: TopicState,
    ) -> None:
        self._tagger, self._observer, self._unframe = tagger, observer, unframe
        self._input_topic, self._included = settings.stream.input.input_topic, settings.feed.included
        self._reader = BatchReader(settings.feed.read_options())
        outputs = settings.stream.output
        self._output = prepare_output(client, outputs.results, source)
        self._dead_letters = prepare_dead_letters(client, outputs.dead_letters, source)
        self._router = Router(outputs.routes, client, source)
        self.destinations = [self._output, self._dead_letters, *self._router.destinations]
        self.batches_in_flight = int(any(model.device != "cpu" for model in tagger.models))
        self._results(Batch(), Readings([], []), tagger.submit([])())  # Loads the kernel before it is needed.

    @property
    def slowest_post_s(self) -> float:
        return self._tagger.slowest_post_s

    def start(self, batch: Batch) -> Work:
        with self._observer.timing("read"):
            readings = self._reader.read(
                *self._unframe(batch.values) if self._unframe else (batch.values, {})
            )
        with self._observer.timing("classify"):
            tagging = self._tagger.submit(
                readings.texts, languages=readings.languages, platforms=readings.platforms
            )

        def finish() -> tuple[list[Outgoing], Tally]:
            with self._observer.timing("classify"):
                tagged = tagging()
            with self._observer.timing("write"):
                return self._write(batch, readings, tagged)

        deletes, rows = set(readings.deletes), range(len(batch)) if readings.rows is None else readings.rows
        first_post = next((row for place, row in enumerate(rows) if place not in deletes), len(batch))
        return Work(finish, list(map(readings.rejects.get, range(first_post))))

    def _write(self, batch: Batch, readings: Readings, tagged: Tagged) -> tuple[list[Outgoing], Tally]:
        rows = range(len(batch)) if readings.rows is None else readings.rows
        results = self._results(batch if readings.rows is None else batch.select(rows), readings, tagged)
        if self._output.is_compacted:
            results.keys = distinct_keys(results.keys, rows, readings.ids)
        routed = self._router.choose(tagged)

        deletes, rejects = len(readings.deletes), readings.rejects
        refusals = _refusals(results, self._output)
        for destination, is_routed in zip(self._router.destinations, routed, strict=True):
            refusals |= {
                place: why for place, why in _refusals(results, destination).items() if is_routed[place]
            }
        if refusals:
            rejects = rejects | {rows[place]: reason for place, reason in refusals.items()}
            kept = [place for place, row in enumerate(rows) if row not in rejects]
            results, rows = results.select(kept), [rows[place] for place in kept]
            routed = [is_routed[np.array(kept, int)] for is_routed in routed]
            deletes = len(set(readings.deletes).intersection(kept))

        outcomes = Counter(
            post=len(results) - deletes, delete=deletes, skip=readings.skips, reject=len(rejects)
        )
        outgoing = [self._output.outgoing(results), *self._router.copies(routed, results)]
        if self._output.is_compacted:
            outgoing[0], tombstones = with_tombstones(outgoing[0], rows, batch)
            outcomes.update(delete=tombstones, skip=-tombstones)
        if rejects:
            outgoing.append(dead_letters(batch, rejects, self._input_topic, self._dead_letters))
        return outgoing, Tally(outcomes, tagged.label_counts())

    def _results(self, posts: Batch, readings: Readings, tagged: Tagged) -> Batch:
        """Each post's record, with its result as the value."""
        records = (posts.partitions, posts.offsets, posts.timestamps)
        values = encode_results(readings, tagged, self._input_topic, records, self._included)
        return replace(posts, values=values, headers=carried_headers(posts.headers))  # type: ignore[arg-type]


def _refusals(results: Batch, topic: Destination) -> dict[int, str]:
    """The results that the broker would refuse for ever, and so block their partition."""
    most = sum(max(map(len, filter(None, column)), default=0) for column in (results.keys, results.values))
    most += max(map(record_bytes, repeat(None), repeat(None), filter(None, results.headers)), default=0)
    refusals = {}
    if topic.is_compacted or most > topic.room:
        for place, size in enumerate(map(record_bytes, results.keys, results.values, results.headers)):
            if size > topic.room:
                refusals[place] = f"the result is over the {topic.max_bytes:,} bytes that {topic.name} takes"
            elif results.keys[place] is None and topic.is_compacted:
                refusals[place] = f"the message has no key, which the compacted topic {topic.name} needs"
    return refusals
