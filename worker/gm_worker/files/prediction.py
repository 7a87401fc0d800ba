"""`predict`: the records that `consume` would write, for the rows of a file."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import msgspec

from gm_worker.feeds.reader import FeedReader
from gm_worker.feeds.reading import Reading
from gm_worker.settings.feed import FeedSettings
from gm_worker.settings.models import ModelSettings
from gm_worker.tagging.tagger import Result, Tag, Tagger
from gmcnn.bundle import Bundle
from gmcnn.classifier import BATCH_SIZE
from gmcnn.explanation import Explainer
from gmcnn.text.packing import MAX_CHARACTERS

_BYTES_PER_BATCH = 16 << 20

decode_tag = msgspec.json.Decoder(Tag).decode


class Source(msgspec.Struct, gc=False):
    file: str | None  # None for texts given as arguments.
    row: int


class Predictions(NamedTuple):
    results: list[Result]
    texts: list[str]


class Predictor:
    def __init__(self, models: ModelSettings, feed: FeedSettings, *, explain: bool) -> None:
        self.tagger = Tagger(models)
        self._reader = FeedReader(feed) if feed.keep else None
        self._should_explain = explain

    def predict(
        self, rows: Iterable[tuple[int, Reading, bytes | None]], file: str | None
    ) -> Iterator[Predictions]:
        """In batches, in order. A blank line is no row."""
        for batch in _batches(row for row in rows if row[2] is None or not row[2].isspace()):
            texts = [reading.text for _, reading, _ in batch]
            results = [
                Result(
                    reading.id, tags, Source(file, number), reading.outcome == "delete", None, reading.reason
                )
                for (number, reading, _), tags in zip(batch, self.tagger.submit(texts)().tags, strict=True)
            ]
            for result, (_, reading, message) in zip(results, batch, strict=True):
                if not result.tags and reading.outcome == "post" and not reading.text.strip():
                    result.reason = "the text is blank"
                if self._reader:
                    result.fields = self._reader.kept_fields(message)
                if self._should_explain:
                    result.explanation = self._explain(reading.text[:MAX_CHARACTERS], result)
            yield Predictions(results, texts)

    @cached_property
    def _explainers(self) -> dict[str, Explainer]:
        return {
            model.fingerprint: Explainer(model.classifier, Bundle.load(model.name))
            for model in self.tagger.models
        }

    def _explain(self, text: str, result: Result) -> list[dict[str, Any]]:
        return [
            {
                "task": tag.task,
                "label": tag.label,
                "phrases": [
                    phrase._asdict() for phrase in self._explainers[tag.model].explain(text, tag.label)
                ],
            }
            for tag in map(decode_tag, result.tags)
        ]


def _batches(
    rows: Iterator[tuple[int, Reading, bytes | None]],
) -> Iterator[list[tuple[int, Reading, bytes | None]]]:
    """Closed by count or by size, so that memory stays flat on very long rows too."""
    while True:
        batch, size = [], 0
        for row in islice(rows, BATCH_SIZE):
            batch.append(row)
            size += len(row[2] or row[1].text)
            if size > _BYTES_PER_BATCH:
                break
        if not batch:
            return
        yield batch
