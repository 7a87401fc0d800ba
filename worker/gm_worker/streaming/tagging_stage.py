"""The stage that `consume` runs: messages in; results and dead letters out."""

from collections import Counter
from dataclasses import replace
from itertools import repeat

import msgspec

from gm_worker.kafka.contract import Batch, Client, Outgoing, TopicState
from gm_worker.settings.worker import Settings
from gm_worker.streaming.compaction import distinct_keys, with_tombstones
from gm_worker.streaming.dead_letters import dead_letters
from gm_worker.streaming.topics import prepare_dead_letters, prepare_output
from gm_worker.streaming.work import Observer, Tally, Work
from gm_worker.tagging.results import assemble
from gm_worker.tagging.tagger import Tagged, Tagger
from gmcnn.posts.batches import BatchReader, Readings

_encode = msgspec.json.Encoder().encode


class Source(msgspec.Struct, gc=False):
    topic: str
    partition: int
    offset: int


class TaggingStage:
    def __init__(
        self, settings: Settings, tagger: Tagger, observer: Observer, client: Client, source: TopicState
    ) -> None:
        self._settings, self._tagger, self._observer, self._client = settings, tagger, observer, client
        self._reader = BatchReader(settings.feed.read_options())
        self._output = prepare_output(client, settings.stream.output.results, source)
        self._dead_letters = prepare_dead_letters(client, settings.stream.output.dead_letters, source)
        self.destinations = [self._output, self._dead_letters]
        self.batches_in_flight = int(any(model.classifier.device != "cpu" for model in tagger.models))

    @property
    def slowest_post_s(self) -> float:
        return self._tagger.slowest_post_s

    def start(self, batch: Batch) -> Work:
        with self._observer.timing("read"):
            readings = self._reader.read(batch.values)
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
        posts = batch if readings.rows is None else batch.select(readings.rows)
        sources = map(
            Source, repeat(self._settings.stream.input.input_topic), posts.partitions, posts.offsets
        )
        values = list(map(_encode, assemble(readings, tagged, sources)))

        deletes, rejects = len(readings.deletes), readings.rejects
        rows = range(len(batch)) if readings.rows is None else readings.rows
        if self._output.is_compacted:
            posts = replace(posts, keys=distinct_keys(posts.keys, rows, readings.ids))
        if refusals := self._refusals(values, posts):
            rejects = rejects | {rows[place]: reason for place, reason in refusals.items()}
            kept = [place for place, row in enumerate(rows) if row not in rejects]
            posts, values = posts.select(kept), [values[place] for place in kept]
            rows = [rows[place] for place in kept]
            deletes = len(set(readings.deletes).intersection(kept))

        outcomes = Counter(
            post=len(values) - deletes, delete=deletes, skip=readings.skips, reject=len(rejects)
        )
        results = Outgoing(self._output.name, values, posts.keys, self._output.partitions_for(posts))
        if self._output.is_compacted:
            results, tombstones = with_tombstones(results, rows, batch)
            outcomes.update(delete=tombstones, skip=-tombstones)
        outgoing = [results]
        if rejects:
            outgoing.append(
                dead_letters(
                    batch, rejects, self._settings.stream.input.input_topic, self._dead_letters, self._client
                )
            )
        return outgoing, Tally(outcomes, tagged.label_counts)

    def _refusals(self, values: list[bytes], posts: Batch) -> dict[int, str]:
        """The results that the broker would refuse for ever, and so block their partition."""
        output, refusals = self._output, {}
        longest_key = max(map(len, filter(None, posts.keys)), default=0)
        if output.is_compacted or max(map(len, values), default=0) + longest_key > output.room:
            for place, (value, key) in enumerate(zip(values, posts.keys, strict=True)):
                if len(value) + len(key or b"") > output.room:
                    refusals[place] = (
                        f"the result is over the {output.max_bytes:,} bytes that {output.name} takes"
                    )
                elif key is None and output.is_compacted:
                    refusals[place] = f"the message has no key, which the compacted topic {output.name} needs"
        return refusals
