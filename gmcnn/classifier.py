"""Texts to tags, with one model."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gmcnn.bundle import Bundle
from gmcnn.engines.choice import choose_engine
from gmcnn.engines.probabilities import SCORE_STEPS, pick_labels, to_probabilities
from gmcnn.errors import UserError
from gmcnn.opinion.second_opinion import SecondOpinion
from gmcnn.text.encoder import Encoded, Encoder
from gmcnn.text.languages import PostLanguages, format_1_languages, language_set
from gmcnn.text.packing import pack

BATCH_SIZE = 2000


class Tag(NamedTuple):
    label: str
    score: float  # A calibrated probability, to three decimals.


class Classifier:
    """`classify` and `scores` are safe to call from several threads; the steps below them are not."""

    def __init__(
        self, bundle: Bundle, *, device: str = "cpu", compiled: bool = True, second_opinion: float = 0
    ) -> None:
        scoring = bundle.manifest.scoring
        self.manifest = bundle.manifest
        self.labels = scoring.labels
        self.encoder = Encoder(bundle.words, bundle.tensor("characters"), scoring.text)
        self.languages = bundle.manifest.languages
        if bundle.manifest.format_version == 1:
            self.languages = format_1_languages(self.languages, bundle.words, self.encoder.tokeniser)
        self.language_set = language_set(self.languages)
        self.device, self.engine = choose_engine(bundle, device, compiled=compiled)
        self.second_opinion = SecondOpinion(bundle, second_opinion, device) if second_opinion else None
        self.fingerprint = (self.second_opinion or bundle).fingerprint
        self.is_multi_label = scoring.thresholds is not None
        self._thresholds = np.array(scoring.thresholds or [0] * len(self.labels), np.float32)
        self._tags = TagTable(self.labels, Tag)
        self._lock = threading.Lock()

    def classify(
        self, texts: Sequence[str], *, top_k: int | None = None, min_score: float | None = None
    ) -> list[tuple[Tag, ...]]:
        """Each text's tags, best first: none where `scores` are all zero or no label scores enough.

        By default that is the best label, or each label over its threshold in a multi-label model.
        """
        picks = self.pick(self.scores(texts), top_k=top_k, min_score=min_score)
        with self._lock:
            return self._tags.look_up(picks).tolist()

    def scores(self, texts: Sequence[str]) -> np.ndarray:
        """Probabilities, [text, label], in the order of `labels`.

        All are zero for a text that has no known word, or is not in one of the model's `languages`.
        """
        if isinstance(texts, str):
            raise TypeError("Expected a list of texts. For one text, pass [text].")
        texts = list(texts)
        with self._lock:
            starts = range(0, max(len(texts), 1), BATCH_SIZE)
            batches = (texts[start : start + BATCH_SIZE] for start in starts)
            return np.concatenate([self.submit(self._encode(batch), batch)() for batch in batches])

    def _encode(self, texts: Sequence[str]) -> Encoded:
        tokens = self.encoder.tokeniser.tokenise(pack(texts))
        encoded, _ = self.encoder.encode_tokens(tokens)
        encoded.known_words[PostLanguages(tokens, self.encoder.tokeniser).fit(self.language_set) == 0] = 0
        return encoded

    def submit(
        self, encoded: Encoded, texts: Sequence[str], rows: np.ndarray | None = None
    ) -> Callable[[], np.ndarray]:
        """Starts on `texts`, or on these `rows` of them. The function returned waits for their scores."""
        logits = self.engine.submit(encoded)

        def scores() -> np.ndarray:
            return to_probabilities(logits(), encoded.known_words, multi_label=self.is_multi_label)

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


class TagTable:
    """Makes each distinct tag once, so that tagging a post allocates nothing."""

    def __init__(self, labels: Sequence[str], make: Callable[[str, float], object]) -> None:
        self._labels, self._make = labels, make
        self._tags = np.empty(len(labels) * SCORE_STEPS + 1, object)
        self._made = np.zeros(len(self._tags), bool)
        self._tags[-1], self._made[-1] = (), True

    def look_up(self, picks: np.ndarray) -> np.ndarray:
        """A tuple of tags for each post."""
        for pick in set(picks[~self._made[picks]].tolist()):
            label, step = divmod(pick, SCORE_STEPS)
            self._tags[pick] = (self._make(self._labels[label], step / (SCORE_STEPS - 1)),)
            self._made[pick] = True
        tags = self._tags[picks[:, 0]]
        for column in picks.T[1:]:
            rows = np.flatnonzero(column >= 0)
            tags[rows] += self._tags[column[rows]]
        return tags


def load(model: str | Path, *, device: str = "cpu", second_opinion: float = 0) -> Classifier:
    """Opens a model folder, or a starter model by name. `device` is auto, cpu, cuda or cuda:N.

    `second_opinion` is the share of posts, the least sure, that go to the teacher which the model keeps.
    """
    return Classifier(Bundle.load(model), device=device, second_opinion=second_opinion)
