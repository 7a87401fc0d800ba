"""Several models as one: each post goes to those that can read it."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property, partial
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple, overload

import numpy as np

from gmcnn.bundle import SHOWN_DIGITS, Bundle
from gmcnn.classifier import Classifier
from gmcnn.engines.choice import submit_together
from gmcnn.errors import UserError
from gmcnn.frames import Column, Picked, Texts, as_table, text_batches
from gmcnn.keywords import Keywords
from gmcnn.routing import Routes
from gmcnn.tags import TagTable, TaskTag
from gmcnn.text.languages import PerPost
from gmcnn.text.packing import Packed
from gmcnn.text.tokenise import Tokens

Model = Classifier | Keywords
MinScore = float | Mapping[str, float] | None  # For every task, or by task. The key "" is for the others.


class Tagging(NamedTuple):
    """A batch, once every model has picked its labels."""

    picked: dict[int, Picked]  # By the model's place, in order. One that got no post is left out.
    tokens: Tokens
    routes: Routes

    def tags(self, tables: Sequence[TagTable]) -> list[tuple[Any, ...]]:
        tags = np.empty(len(self.tokens.offsets) - 1, object)
        tags.fill(())
        for place, (_, rows, picks) in self.picked.items():
            tags[rows] += tables[place].look_up(picks)
        return tags.tolist()

    def reasons(self) -> dict[int, str]:
        """Why there is no tag, for each post that has none."""
        has_tag = np.zeros(len(self.tokens.offsets) - 1, bool)
        for _, rows, picks in self.picked.values():
            has_tag[rows] |= picks[:, 0] >= 0
        return self.routes.reasons(np.flatnonzero(~has_tag))


class ModelSet:
    """Threads may share it, and it pickles as its models do."""

    def __init__(self, models: Sequence[Model]) -> None:
        if not models:
            raise UserError("There is no model to load. Name at least one.")
        self.models = tuple(models)
        self.tasks = tuple(dict.fromkeys(model.task for model in models))
        self._classifiers = {
            place: model for place, model in enumerate(models) if isinstance(model, Classifier)
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return ModelSet, (self.models,)

    def classify(
        self, texts: Texts, *, top_k: int | None = None, min_score: MinScore = None
    ) -> list[tuple[TaskTag, ...]]:
        """Each text's tags, as the worker would give them."""
        return [tags for batch in self._run(texts, top_k, min_score) for tags in batch.tags(self._tag_tables)]

    def table(self, texts: Texts, *, top_k: int | None = None, min_score: MinScore = None) -> Any:
        """The columns TASK and TASK_score for each task. They hold lists if a text can have several tags."""
        parts: dict[str, list[Picked]] = {task: [] for task in self.tasks}
        count = 0
        for batch in self._run(texts, top_k, min_score):
            for place, picked in batch.picked.items():
                parts[self.models[place].task].append(picked._replace(rows=picked.rows + count))
            count += len(batch.tokens.offsets) - 1
        columns = (
            Column(task, f"{task}_score", parts[task], self.gives_several(task, top_k)) for task in self.tasks
        )
        return as_table(columns, count, texts)

    def gives_several(self, task: str, top_k: int | None) -> bool:
        """Whether one post can get more than one tag for a task."""
        own: list[Any] = [model for model in self.models if model.task == task]
        return (
            (top_k or 1) > 1
            or any(model.is_multi_label for model in own)
            or any(first.language_set & second.language_set for first, second in combinations(own, 2))
        )

    def check_min_score(self, min_score: MinScore) -> None:
        for task in min_score if isinstance(min_score, Mapping) else ():
            if task and task not in self.tasks:
                raise UserError(
                    f"There is a minimum score for {task!r}, which no model has as its task. "
                    f"The tasks are: {', '.join(self.tasks)}."
                )

    @cached_property
    def _tag_tables(self) -> list[TagTable]:
        return [tag_table(model, TaskTag) for model in self.models]

    def _run(self, texts: Texts, top_k: int | None, min_score: MinScore) -> Iterator[Tagging]:
        self.check_min_score(min_score)
        for posts, batch in text_batches(texts):
            with ExitStack() as stack:
                for model in dict.fromkeys(self._classifiers.values()):
                    stack.enter_context(model.turn)
                tagging = self.submit(posts, batch, top_k=top_k, min_score=min_score)()
            yield tagging

    def submit(
        self,
        posts: Packed,
        texts: Sequence[str],
        *,
        languages: PerPost = None,
        platforms: PerPost = None,
        top_k: int | None = None,
        min_score: MinScore = None,
    ) -> Callable[[], Tagging]:
        """Starts on a batch. The function returned waits for its picks.

        `languages` and `platforms` are what each post's message said, such as "zh-CN" and "weibo".
        """
        # Models that were trained under different versions of Unicode may fold characters differently.
        tokenisers = {model.tokeniser.digest: model.tokeniser for model in self.models}
        tokens = {digest: tokeniser.tokenise(posts) for digest, tokeniser in tokenisers.items()}
        routes = Routes(self._classifiers, tokens, self.models[0].tokeniser, languages, platforms)
        started = {}
        for rows, encoded, known_words in routes.shares:
            engines = [self._classifiers[place].engine for place in known_words]
            for place, logits in zip(known_words, submit_together(engines, encoded), strict=True):
                scores = self._classifiers[place].scores_from(logits, known_words[place], texts, rows)
                started[place] = rows, scores

        def finish() -> Tagging:
            picked = {}
            for place, model in enumerate(self.models):
                if isinstance(model, Keywords):
                    picked[place] = Picked(model.labels, *model.match(tokens[model.tokeniser.digest]))
                elif place in started:
                    rows, scores = started[place]
                    picks = model.pick(scores(), top_k=top_k, min_score=_floor(min_score, model.task))
                    picked[place] = Picked(model.labels, rows, picks)
            return Tagging(picked, next(iter(tokens.values())), routes)

        return finish


def _floor(min_score: MinScore, task: str) -> float | None:
    return min_score.get(task, min_score.get("")) if isinstance(min_score, Mapping) else min_score


def tag_table(model: Model, make: Callable[..., object]) -> TagTable:
    """`make` takes a TaskTag's fields."""
    make_own = partial(make, model.task, model=model.fingerprint[:SHOWN_DIGITS])
    return TagTable(model.labels, make_own, is_scored=isinstance(model, Classifier))


def load_models(names: Sequence[str | Path], device: str = "cpu", second_opinion: float = 0) -> list[Model]:
    """A file is a list of terms. Only a model that keeps its teacher takes the second opinion."""
    stored = [Keywords.load(Path(name)) if Path(name).is_file() else None for name in names]
    trained = [name for name, keywords in zip(names, stored, strict=True) if not keywords]
    taught = [name for name in trained if second_opinion and Bundle.load(name).teacher]
    if second_opinion and not trained:
        raise UserError("A list of terms has no second opinion. Leave out --second-opinion.")
    shares = dict.fromkeys(taught or trained, second_opinion)  # If none keeps one, the first says so.
    return [
        keywords or Classifier(Bundle.load(name), device=device, second_opinion=shares.get(name, 0))
        for name, keywords in zip(names, stored, strict=True)
    ]


@overload
def load(model: str | Path, *, device: str = "cpu", second_opinion: float = 0) -> Classifier: ...  # type: ignore[overload-overlap]
@overload
def load(model: Sequence[str | Path], *, device: str = "cpu", second_opinion: float = 0) -> ModelSet: ...
def load(model: Any, *, device: str = "cpu", second_opinion: float = 0) -> Classifier | ModelSet:
    """Opens a model folder or a starter by name. A list of those, or of sheets of terms, gives a ModelSet.

    `device` is auto, cpu, cuda or cuda:N. `second_opinion` is the share of posts, the least sure, that go to
    the teacher which a model keeps.
    """
    names = [model] if isinstance(model, str | os.PathLike) else list(dict.fromkeys(model))
    models = load_models(names, device, second_opinion)  # type: ignore[arg-type]
    is_alone = isinstance(model, str | os.PathLike)
    return models[0] if is_alone and isinstance(models[0], Classifier) else ModelSet(models)
