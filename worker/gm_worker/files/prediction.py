"""`predict`: the results that `consume` would write, for the rows of a file."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from gm_worker.settings.models import ModelSettings
from gm_worker.tagging.results import FileSource, Result, assemble
from gm_worker.tagging.tagger import Tagger, TaskTag
from gmcnn.bundle import Bundle
from gmcnn.explanation import Explainer
from gmcnn.frames import BATCH_SIZE
from gmcnn.posts.batches import Readings
from gmcnn.posts.reader import KEEP_ALIVE, Reader
from gmcnn.posts.rows import Row, in_batches
from gmcnn.text.packing import MAX_CHARACTERS


class Predictions(NamedTuple):
    results: list[Result]
    texts: Sequence[str]


class Predictor:
    def __init__(
        self, models: ModelSettings, reader: Reader, *, explain: bool, included: Sequence[str] = ()
    ) -> None:
        self.tagger = Tagger(models)
        self._reader, self._should_explain, self._included = reader, explain, included

    def predict(self, rows: Iterable[Row], file: str | None) -> Iterator[Predictions]:
        """In batches, in order. A blank line is no row."""
        filled = (row for row in rows if row.reading.reason != KEEP_ALIVE)
        for batch in in_batches(filled, BATCH_SIZE, lambda row: len(row.reading.json)):
            readings = Readings.of([row.reading for row in batch], self._reader)
            tagged = self.tagger.submit(
                readings.texts, languages=readings.languages, platforms=readings.platforms
            )()
            tagged.reasons.update(
                (place, row.reading.reason) for place, row in enumerate(batch) if row.reading.reason
            )
            results = assemble(
                readings, tagged, (FileSource(file, row.number) for row in batch), self._included
            )
            for result, text in zip(results, readings.texts, strict=True) if self._should_explain else ():
                result.explanation = [self._explain(text[:MAX_CHARACTERS], tag) for tag in result.tags]
            yield Predictions(results, readings.texts)

    @cached_property
    def _explainers(self) -> dict[str, Explainer]:
        return {
            model.fingerprint: Explainer(model.classifier, Bundle.load(model.name))
            for model in self.tagger.models
            if model.classifier
        }

    def _explain(self, text: str, tag: TaskTag) -> dict[str, Any]:
        explainer = self._explainers.get(tag.model)
        phrases = explainer.explain(text, tag.label) if explainer else []
        return {"task": tag.task, "label": tag.label, "phrases": [phrase._asdict() for phrase in phrases]}
