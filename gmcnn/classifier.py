"""Texts to tags, with one trained model."""

import threading
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import cached_property
from typing import Any

import numpy as np

from gmcnn.bundle import STARTERS, Bundle
from gmcnn.engines.choice import choose_engine
from gmcnn.engines.cpu import CpuEngine
from gmcnn.engines.probabilities import pick_labels, to_probabilities
from gmcnn.engines.single import SingleTagger
from gmcnn.errors import UserError
from gmcnn.frames import Column, Picked, Texts, as_table, text_batches
from gmcnn.opinion.second_opinion import SecondOpinion
from gmcnn.tags import Tag, TagTable
from gmcnn.text.encoder import Encoder
from gmcnn.text.languages import PostLanguages, format_1_languages, language_set
from gmcnn.text.packing import Packed

_MOST_UNPICKLED = 8
_unpickled: dict[tuple[Any, ...], "Classifier"] = {}


class Classifier:
    """Threads may share it. It pickles as its stored weights or, for a starter, as its name."""

    def __init__(
        self, bundle: Bundle, *, device: str = "cpu", compiled: bool = True, second_opinion: float = 0
    ) -> None:
        scoring = bundle.manifest.scoring
        self.manifest, self.task, self.labels = bundle.manifest, bundle.manifest.task, scoring.labels
        self.encoder = Encoder(bundle.words, bundle.tensor("characters"), scoring.text)
        self.tokeniser = self.encoder.tokeniser
        self.languages = bundle.manifest.languages
        if bundle.manifest.format_version == 1:
            self.languages = format_1_languages(self.languages, bundle.words, self.tokeniser)
        self.language_set = language_set(self.languages)
        self.device, self.engine = choose_engine(bundle, device, compiled=compiled)
        self.second_opinion = SecondOpinion(bundle, second_opinion, device) if second_opinion else None
        self.fingerprint = (self.second_opinion or bundle).fingerprint
        self.is_multi_label = scoring.thresholds is not None
        self._thresholds = np.array(scoring.thresholds or [0] * len(self.labels), np.float32)
        self._tags = TagTable(self.labels, Tag)
        # A GPU's queues and a teacher's remembered answers take one batch at a time.
        is_reentrant = isinstance(self.engine, CpuEngine) and not self.second_opinion
        self.turn = nullcontext() if is_reentrant else threading.Lock()
        self._recipe = (bundle.starter or bundle, device, compiled, second_opinion)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, ((self.fingerprint, self.task, self.languages), *self._recipe)

    def classify(
        self, texts: Texts, *, top_k: int | None = None, min_score: float | None = None
    ) -> list[tuple[Tag, ...]]:
        """Each text's tags, best first: none where `scores` are all zero or no label scores enough.

        By default that is the best label, or each label over its threshold in a multi-label model.
        """
        is_plain = top_k is None and min_score is None and type(texts) is list
        if is_plain and len(texts) == 1 and type(texts[0]) is str and self._single:  # type: ignore[arg-type, index]
            return [self._tags.one(self._single.pick(texts[0]))]  # type: ignore[index]
        return self._tags.look_up(self.pick(self.scores(texts), top_k=top_k, min_score=min_score)).tolist()

    @cached_property
    def _single(self) -> SingleTagger | None:
        engine, is_usual = self.engine, self.manifest.scoring.text.unit == "word" and not self.is_multi_label
        if is_usual and isinstance(engine, CpuEngine) and engine.memory and not self.second_opinion:
            return SingleTagger(self.encoder, engine, self.language_set)
        return None

    def table(self, texts: Texts, *, top_k: int | None = None, min_score: float | None = None) -> Any:
        """The same tags as the columns `label` and `score`, which hold lists if a text can have several."""
        picks = self.pick(self.scores(texts), top_k=top_k, min_score=min_score)
        parts = [Picked(self.labels, np.arange(len(picks)), picks)]
        holds_lists = self.is_multi_label or (top_k or 1) > 1
        return as_table([Column("label", "score", parts, holds_lists)], len(picks), texts)

    def scores(self, texts: Texts) -> np.ndarray:
        """Probabilities, [text, label], in the order of `labels`.

        All are zero for a text that is missing, has no known word, or is not in the model's `languages`.
        """
        return np.concatenate([self._score(*batch) for batch in text_batches(texts)])

    def _score(self, posts: Packed, texts: Sequence[str]) -> np.ndarray:
        tokens = self.tokeniser.tokenise(posts)
        encoded, _ = self.encoder.encode_tokens(tokens)
        encoded.known_words[PostLanguages(tokens, self.tokeniser).fit(self.language_set) == 0] = 0
        with self.turn:
            return self.scores_from(self.engine.submit(encoded), encoded.known_words, texts)()

    def scores_from(
        self,
        logits: Callable[[], np.ndarray],
        known_words: np.ndarray,
        texts: Sequence[str],
        rows: np.ndarray | None = None,
    ) -> Callable[[], np.ndarray]:
        """The engine has started on `texts`, or these `rows` of them. The function returned waits for it."""

        def scores() -> np.ndarray:
            return to_probabilities(logits(), known_words, multi_label=self.is_multi_label)

        return self.second_opinion.submit(scores(), texts, rows) if self.second_opinion else scores

    def pick(
        self, scores: np.ndarray, *, top_k: int | None = None, min_score: float | None = None
    ) -> np.ndarray:
        """The chosen labels and their scores, as numbers for a TagTable."""
        if (top_k is not None and top_k < 1) or not 0 <= (min_score or 0) <= 1:
            raise UserError("top_k must be at least 1, and min_score from 0 to 1.")
        floors = self._thresholds if min_score is None else np.full_like(self._thresholds, min_score)
        count = top_k or (len(self.labels) if self.is_multi_label else 1)
        return pick_labels(scores, floors, min(count, len(self.labels)))


def _unpickle(
    identity: tuple[Any, ...], source: str | Bundle, device: str, compiled: bool, share: float
) -> Classifier:
    """Spark and multiprocessing send a model with every task, so each process builds it only once."""
    key = (*identity, device, compiled)
    if (model := _unpickled.pop(key, None)) is None:
        bundle = Bundle.load(STARTERS / source) if isinstance(source, str) else source
        model = Classifier(bundle, device=device, compiled=compiled, second_opinion=share)
        if isinstance(source, str) and model.fingerprint != identity[0]:
            raise UserError(
                f"The starter {source} was pickled by another release. Install the same one here."
            )
    _unpickled[key] = model
    for stale in list(_unpickled)[:-_MOST_UNPICKLED]:
        _unpickled.pop(stale, None)
    return model
