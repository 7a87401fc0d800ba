"""Texts to the `tags` of their results, with every model that is served."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from gm_worker.settings.models import ModelSettings
from gmcnn.bundle import DEFAULT_STARTERS, MANIFEST, SHOWN_DIGITS, WEIGHTS, locate
from gmcnn.classifier import Classifier
from gmcnn.engines.probabilities import SCORE_STEPS
from gmcnn.errors import UserError
from gmcnn.model_set import Model, ModelSet, Tagging, load_models, tag_table
from gmcnn.text.languages import PerPost
from gmcnn.text.packing import MAX_CHARACTERS, pack


class TaskTag(Struct, frozen=True, gc=False):
    task: str
    label: str
    score: float
    model: str


class ServedModel:
    def __init__(self, name: str, model: Model, state: object) -> None:
        """`state` is what `stored_state` gave before the model was read."""
        self.name, self.model, self.stored_state = name, model, state
        self.classifier = model if isinstance(model, Classifier) else None
        self.device = self.classifier.device if self.classifier else "cpu"
        self.task, self.fingerprint = model.task, model.fingerprint[:SHOWN_DIGITS]
        self.tag_table = tag_table(model, TaskTag)

    def __str__(self) -> str:
        how = f"with the {self.classifier.engine.name} engine" if self.classifier else "from a list of terms"
        return f"{self.task} as {self.fingerprint} on {self.device}, {how}"

    def reloaded(self) -> "ServedModel":
        opinion, state = self.classifier and self.classifier.second_opinion, stored_state(self.name)
        (model,) = load_models([self.name], self.device, opinion.share if opinion else 0)
        return ServedModel(self.name, model, state)


def warm_up(models: Sequence[ServedModel]) -> None:
    """Loads every kernel, and the tables that the models share, so that the first real batch is not slow."""
    posts = ["今天天气真好[哈哈]", "What a goooood day #notaknownhashtagzq", "Le train est encore en retard"]
    ModelSet([served.model for served in models]).classify(posts)


def stored_state(name: str) -> object:
    """Differs whenever the model behind a name may have changed."""
    try:
        paths = (
            [Path(name)] if Path(name).is_file() else [locate(name) / file for file in (MANIFEST, WEIGHTS)]
        )
        return [(file.st_ino, file.st_size, file.st_mtime_ns) for file in map(Path.stat, paths)]
    except (OSError, UserError):
        return None


class Tagged(NamedTuple):
    reasons: dict[int, str]  # Why there is no tag, for each post that has none.
    truncated: list[int]  # The posts of which only the first MAX_CHARACTERS were read.
    models: Sequence[ServedModel]
    tagging: Tagging

    @property
    def tags(self) -> list[tuple[TaskTag, ...]]:
        return self.tagging.tags([model.tag_table for model in self.models])

    def label_counts(self) -> Counter[tuple[str, str]]:
        """By task and label."""
        counts: Counter[tuple[str, str]] = Counter()
        for place, (labels, _, picks) in self.tagging.picked.items():
            totals = np.bincount(picks[picks >= 0] // SCORE_STEPS)
            for label in totals.nonzero()[0].tolist():
                counts[self.models[place].task, labels[label]] += int(totals[label])
        return counts

    def has_tag(self, task: str, label: str) -> np.ndarray:
        found = np.zeros(len(self.tagging.tokens.offsets) - 1, bool)
        for place, (labels, rows, picks) in self.tagging.picked.items():
            if self.models[place].task == task and label in labels:
                # Under --top-k a post lists labels that it does not have.
                own = picks if self.models[place].model.is_multi_label else picks[:, :1]
                found[rows] |= (own // SCORE_STEPS == labels.index(label)).any(axis=1)
        return found


class Tagger:
    def __init__(self, settings: ModelSettings) -> None:
        self._top_k, self._floors = settings.top_k, settings.floors
        names = list(dict.fromkeys(settings.model or DEFAULT_STARTERS))
        states = list(map(stored_state, names))
        loaded = load_models(names, settings.device, settings.second_opinion)
        # Replaced whole, by another thread, when a model is swapped.
        self.models = tuple(map(ServedModel, names, loaded, states))
        ModelSet(loaded).check_min_score(self._floors)

    @property
    def slowest_post_s(self) -> float:
        """The most that one post can cost in second opinions. Without them, 0."""
        opinions = (model.classifier.second_opinion for model in self.models if model.classifier)
        return sum(opinion.slowest_post_s for opinion in opinions if opinion)

    def tasks(self) -> dict[str, bool]:
        """For each task, whether a post can get several tags."""
        models = ModelSet([served.model for served in self.models])
        return {task: models.gives_several(task, self._top_k) for task in models.tasks}

    def submit(
        self, texts: Sequence[str], *, languages: PerPost = None, platforms: PerPost = None
    ) -> Callable[[], Tagged]:
        """Starts on a batch, as `ModelSet.submit` does. The function returned waits for its tags."""
        models, posts = self.models, pack(texts)
        full = np.flatnonzero(posts.ends - posts.starts == MAX_CHARACTERS).tolist()
        truncated = [row for row in full if len(texts[row]) > MAX_CHARACTERS]
        started = ModelSet([served.model for served in models]).submit(
            posts, texts, languages=languages, platforms=platforms, top_k=self._top_k, min_score=self._floors
        )

        def finish() -> Tagged:
            tagging = started()
            return Tagged(tagging.reasons(), truncated, models, tagging)

        return finish
