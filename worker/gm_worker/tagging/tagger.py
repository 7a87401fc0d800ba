"""Texts to the `tags` of their results, with every model that is served."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Raw, Struct

from gm_worker.settings.models import ModelSettings
from gmcnn.bundle import MANIFEST, SHOWN_DIGITS, VOCABULARY, WEIGHTS, locate, starter_names
from gmcnn.classifier import Classifier, TagTable, load
from gmcnn.engines.probabilities import SCORE_STEPS
from gmcnn.errors import UserError
from gmcnn.text.packing import Packed, pack


class Tag(Struct):
    task: str
    label: str
    score: float
    model: str


class Result(Struct, gc=False, omit_defaults=True):
    id: str | None
    tags: Sequence[Raw]  # Each an encoded Tag.
    source: Any
    deleted: bool = False
    fields: dict[str, Raw | None] | None = None
    reason: str | None = None
    explanation: Any = None


class Tagged(NamedTuple):
    tags: list[tuple[Raw, ...]]
    label_counts: Counter[tuple[str, str]]  # By task and label.


class ServedModel:
    def __init__(self, name: str, device: str) -> None:
        self.name = name
        self.folder_state = folder_state(name)
        self.classifier: Classifier = load(name, device=device)
        self.task = self.classifier.manifest.task
        self.languages = self.classifier.manifest.languages
        self.fingerprint = self.classifier.fingerprint[:SHOWN_DIGITS]
        self.tag_table = TagTable(self.classifier.labels, partial(_encode_tag, self.task, self.fingerprint))

    def warm_up(self) -> None:
        """Loads every kernel so that the first real batch is not slow."""
        posts = ["今天天气真好[哈哈]", "What a goooood day #notaknownhashtagzq"]
        pack(posts).has_chinese()
        self.classifier.classify(posts)


def folder_state(name: str) -> object:
    """Differs whenever the model behind a name may have changed."""
    try:
        files = [(locate(name) / file).stat() for file in (MANIFEST, VOCABULARY, WEIGHTS)]
    except (OSError, UserError):
        return None
    return [(file.st_ino, file.st_size, file.st_mtime_ns) for file in files]


def _encode_tag(task: str, fingerprint: str, label: str, score: float) -> Raw:
    return Raw(msgspec.json.encode(Tag(task, label, score, fingerprint)))


class Tagger:
    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        names = dict.fromkeys(settings.model or starter_names())
        # Replaced whole, by another thread, when a model is swapped.
        self.models = tuple(ServedModel(name, settings.device) for name in names)

    def submit(self, texts: Sequence[str]) -> Callable[[], Tagged]:
        """Starts on a batch. The function returned waits for its tags."""
        posts = pack(texts)
        started = [
            (model, rows, model.classifier.submit(posts.select(rows))) for model, rows in self.route(posts)
        ]

        def finish() -> Tagged:
            tags = np.empty(len(texts), object)
            tags.fill(())
            counts: Counter[tuple[str, str]] = Counter()
            for model, rows, scores in started:
                picks = model.classifier.pick(
                    scores(), top_k=self._settings.top_k, min_score=self._settings.min_score
                )
                tags[rows] += model.tag_table.look_up(picks)
                for label, count in zip(
                    model.classifier.labels,
                    np.bincount(picks[picks >= 0] // SCORE_STEPS).tolist(),
                    strict=False,
                ):
                    counts[model.task, label] += count
            return Tagged(tags.tolist(), counts)

        return finish

    def route(self, posts: Packed) -> list[tuple[ServedModel, np.ndarray]]:
        """Each model's posts. Where models differ in language, any Chinese character makes a post Chinese."""
        models = self.models
        if len({model.languages for model in models}) == 1:
            return [(model, np.arange(len(posts.starts))) for model in models]
        chinese = posts.has_chinese()
        routes = [
            (model, np.flatnonzero(np.where(chinese, "zh" in model.languages, "en" in model.languages)))
            for model in models
        ]
        return [(model, rows) for model, rows in routes if len(rows)]
