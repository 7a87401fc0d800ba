"""Texts to tags, with one model."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gmcnn.bundle import Bundle
from gmcnn.engines.choice import load_engine
from gmcnn.engines.devices import choose_device
from gmcnn.engines.probabilities import SCORE_STEPS, pick_labels, to_probabilities
from gmcnn.errors import UserError
from gmcnn.text.encoder import Encoded, Encoder
from gmcnn.text.languages import PostLanguages, format_1_languages, language_set
from gmcnn.text.packing import pack

BATCH_SIZE = 2000


class Tag(NamedTuple):
    label: str
    score: float  # A calibrated probability, to three decimals.


class Classifier:
    """`classify` and `scores` are safe to call from several threads; the steps below them are not."""

    def __init__(self, bundle: Bundle, *, device: str = "cpu", compiled: bool = True) -> None:
        scoring = bundle.manifest.scoring
        self.manifest = bundle.manifest
        self.labels = scoring.labels
        self.fingerprint = bundle.fingerprint
        self.device = choose_device(device)
        self.encoder = Encoder(bundle.words, bundle.tensor("characters"), scoring.text)
        self.languages = bundle.manifest.languages
        if bundle.manifest.format_version == 1:
            self.languages = format_1_languages(self.languages, bundle.words, self.encoder.tokeniser)
        self.language_set = language_set(self.languages)
        self.engine = load_engine(bundle, self.device, compiled=compiled)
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
            batches = (self._encode(texts[start : start + BATCH_SIZE]) for start in starts)
            return np.concatenate([self.submit(encoded)() for encoded in batches])

    def _encode(self, texts: Sequence[str]) -> Encoded:
        tokens = self.encoder.tokeniser.tokenise(pack(texts))
        encoded, _ = self.encoder.encode_tokens(tokens)
        encoded.known_words[PostLanguages(tokens, self.encoder.tokeniser).fit(self.language_set) == 0] = 0
        return encoded

    def submit(self, encoded: Encoded) -> Callable[[], np.ndarray]:
        """Starts on a batch. The function returned waits for its scores."""
        logits = self.engine.submit(encoded)
        return lambda: to_probabilities(logits(), encoded.known_words, multi_label=self.is_multi_label)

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


def load(model: str | Path, *, device: str = "cpu") -> Classifier:
    """Opens a model folder, or a starter model by name. `device` is auto, cpu, cuda or cuda:N."""
    return Classifier(Bundle.load(model), device=device)
