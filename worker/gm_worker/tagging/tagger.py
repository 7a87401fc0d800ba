"""Texts to the `tags` of their results, with every model that is served."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Raw, Struct

from gm_worker.settings.models import ModelSettings
from gm_worker.tagging.routing import Routes
from gmcnn.bundle import (
    DEFAULT_STARTERS,
    MANIFEST,
    SHOWN_DIGITS,
    WEIGHTS,
    Bundle,
    locate,
)
from gmcnn.classifier import Classifier, TagTable, load
from gmcnn.engines.probabilities import SCORE_STEPS
from gmcnn.errors import UserError
from gmcnn.text.languages import PerPost
from gmcnn.text.packing import MAX_CHARACTERS, pack


class TaskTag(Struct, frozen=True, gc=False):
    task: str
    label: str
    score: float
    model: str


class Tagged(NamedTuple):
    tags: list[tuple[Any, ...]]  # Each a TaskTag, or its JSON as Raw where the tagger is `encoded`.
    label_counts: Counter[tuple[str, str]]  # By task and label.
    reasons: dict[int, str]  # Why there is no tag, for each post that has none.
    truncated: list[int]  # The posts of which only the first MAX_CHARACTERS were read.


class ServedModel:
    def __init__(self, name: str, device: str, *, encoded: bool = True, share: float = 0) -> None:
        self.name, self.encoded, self.share = name, encoded, share
        self.folder_state = folder_state(name)
        self.classifier: Classifier = load(name, device=device, second_opinion=share)
        self.task = self.classifier.manifest.task
        self.fingerprint = self.classifier.fingerprint[:SHOWN_DIGITS]
        self.tag_table = TagTable(
            self.classifier.labels, partial(_make_tag, self.task, self.fingerprint, encoded)
        )

    def warm_up(self) -> None:
        """Loads every kernel so that the first real batch is not slow."""
        posts = ["今天天气真好[哈哈]", "What a goooood day #notaknownhashtagzq"]
        self.classifier.encoder.tokeniser.tokenise(pack(posts)).select(np.arange(1))
        self.classifier.classify(posts)


def folder_state(name: str) -> object:
    """Differs whenever the model behind a name may have changed."""
    try:
        files = [(locate(name) / file).stat() for file in (MANIFEST, WEIGHTS)]
    except (OSError, UserError):
        return None
    return [(file.st_ino, file.st_size, file.st_mtime_ns) for file in files]


def _make_tag(task: str, fingerprint: str, encoded: bool, label: str, score: float) -> TaskTag | Raw:
    tag = TaskTag(task, label, score, fingerprint)
    return Raw(msgspec.json.encode(tag)) if encoded else tag


class Tagger:
    def __init__(self, settings: ModelSettings, *, encoded: bool = True) -> None:
        self._settings = settings
        names = dict.fromkeys(settings.model or DEFAULT_STARTERS)
        taught = [name for name in names if settings.second_opinion and Bundle.load(name).teacher]
        # If no model keeps a teacher, the first one says so.
        shares = dict.fromkeys(taught or names, settings.second_opinion)
        # Replaced whole, by another thread, when a model is swapped.
        self.models = tuple(
            ServedModel(name, settings.device, encoded=encoded, share=shares.get(name, 0)) for name in names
        )

    @property
    def slowest_post_s(self) -> float:
        """The most that one post can cost in second opinions. Without them, 0."""
        opinions = (model.classifier.second_opinion for model in self.models)
        return sum(opinion.slowest_post_s for opinion in opinions if opinion)

    def submit(
        self, texts: Sequence[str], *, languages: PerPost = None, platforms: PerPost = None
    ) -> Callable[[], Tagged]:
        """Starts on a batch. The function returned waits for its tags.

        `languages` and `platforms` are what each post's message said, such as "zh-CN" and "weibo".
        """
        models, posts = self.models, pack(texts)
        full = np.flatnonzero(posts.ends - posts.starts == MAX_CHARACTERS).tolist()
        truncated = [row for row in full if len(texts[row]) > MAX_CHARACTERS]
        routes = Routes([model.classifier for model in models], posts, languages, platforms)
        started = [
            (models[place], rows, models[place].classifier.submit(encoded, texts, rows))
            for place, (rows, encoded) in routes.shares.items()
        ]

        def finish() -> Tagged:
            tags, has_tag = np.empty(len(texts), object), np.zeros(len(texts), bool)
            tags.fill(())
            counts: Counter[tuple[str, str]] = Counter()
            for model, rows, scores in started:
                picks = model.classifier.pick(
                    scores(), top_k=self._settings.top_k, min_score=self._settings.min_score
                )
                tags[rows] += model.tag_table.look_up(picks)
                has_tag[rows] |= picks[:, 0] >= 0
                totals = np.bincount(picks[picks >= 0] // SCORE_STEPS).tolist()
                for label, count in zip(model.classifier.labels, totals, strict=False):
                    counts[model.task, label] += count
            return Tagged(tags.tolist(), counts, routes.reasons(np.flatnonzero(~has_tag)), truncated)

        return finish
