"""The words and phrases behind a tag, found by hiding each token in turn and scoring again.

It asks the engine that serves the model, so it holds for every architecture and covers both branches.
"""

from itertools import groupby
from typing import NamedTuple

import numpy as np

from gmcnn.bundle import Bundle
from gmcnn.classifier import Classifier
from gmcnn.engines.cpu_memory import MemoryBranch
from gmcnn.text.encoder import UNKNOWN, Encoded
from gmcnn.text.packing import pack

_MAX_PHRASES = 5
_SHARE_OF_STRONGEST = 0.25


class Phrase(NamedTuple):
    """Characters `start` to `end` of the text. Weights are what hiding them costs the tag, in log-odds."""

    text: str
    start: int
    end: int
    weight: float
    generalization: float
    memorization: float


class Explainer:
    def __init__(self, classifier: Classifier, bundle: Bundle) -> None:
        self._classifier = classifier
        self._memory = MemoryBranch.of(bundle)

    def explain(self, text: str, label: str) -> list[Phrase]:
        """The phrases that speak most for `label`, strongest first."""
        encoder = self._classifier.encoder
        tokens = encoder.tokeniser.tokenise(pack([text]))
        encoded, sources = encoder.encode_tokens(tokens)
        count = int(tokens.offsets[-1])
        if not len(sources):
            return []
        weights = self._costs(encoded.ids, sources == np.arange(count)[:, None], label)[0]
        is_strong = weights >= max(_SHARE_OF_STRONGEST * weights.max(), 1e-3)
        runs = [list(run) for strong, run in groupby(range(count), is_strong.__getitem__) if strong]
        hidden = np.array([np.isin(sources, run) for run in runs], bool).reshape(len(runs), len(sources))
        phrases = []
        for run, weight, remembered in zip(runs, *self._costs(encoded.ids, hidden, label), strict=True):
            # The later tokens of a disguised word gave no id of their own.
            origins, last = tokens.text.origins, sources[sources > run[-1]].min(initial=count) - 1
            last = run[-1] if self._classifier.manifest.scoring.text.stop_words else last
            start, end = int(origins[tokens.starts[run[0]]]), int(origins[tokens.ends[last]])
            parts = (round(float(part), 2) for part in (weight, weight - remembered, remembered))
            phrases.append(Phrase(text[start:end], start, end, *parts))
        return sorted(phrases, key=lambda phrase: -phrase.weight)[:_MAX_PHRASES]

    def _costs(self, ids: np.ndarray, hidden: np.ndarray, label: str) -> tuple[np.ndarray, np.ndarray]:
        """What hiding each row of `hidden` costs the label: in all, and in the memory branch."""
        variants = np.vstack([ids, np.where(hidden, UNKNOWN, ids)]).astype(np.int32)
        batch = Encoded(
            variants.ravel(), np.arange(len(variants) + 1) * len(ids), np.ones(len(variants), np.int32)
        )
        logits = self._classifier.engine.submit(batch)()
        remembered = np.zeros_like(logits)
        if self._memory:
            self._memory.add_to(remembered, batch)
        column = self._classifier.labels.index(label)
        # The label against its rivals, each counted as much as it is likely.
        direction = np.zeros(logits.shape[1])
        if not self._classifier.is_multi_label:
            rivals = np.exp(logits[0] - logits[0].max()) + 1e-30
            rivals[column] = 0
            direction -= rivals / rivals.sum()
        direction[column] = 1
        return (logits[0] - logits[1:]) @ direction, (remembered[0] - remembered[1:]) @ direction
