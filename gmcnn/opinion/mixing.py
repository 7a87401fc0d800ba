"""How sure the fast model is of a post, and how its scores are mixed with the teacher's."""

from collections.abc import Sequence

import numpy as np

from gmcnn.engines.probabilities import to_probabilities
from gmcnn.opinion.kept import Tuning

_LEAST_SCORE = 1e-6


def to_logits(scores: np.ndarray, *, multi_label: bool) -> np.ndarray:
    scores = scores.astype(np.float64).clip(_LEAST_SCORE, 1 - _LEAST_SCORE)
    return np.log(scores / (1 - scores) if multi_label else scores)


def sureness(scores: np.ndarray, thresholds: Sequence[float] | None) -> np.ndarray:
    """How far each post is from other tags: its best label's lead, or its least gap to a threshold.

    A post with no known word gets no tag, so nothing is in doubt and its sureness is infinite.
    """
    if thresholds is None:
        second, best = np.sort(scores, axis=1)[:, -2:].T
        gaps = best - second
    else:
        logits, bars = (to_logits(np.asarray(part), multi_label=True) for part in (scores, thresholds))
        gaps = np.abs(logits - bars).min(axis=1)
    return np.where(scores.any(axis=1), gaps, np.inf)


def sureness_limit(tuning: Tuning, share: float) -> float:
    """`share` of the dev posts were less sure than this."""
    if share in (0, 1):
        return np.inf if share else -np.inf
    return float(np.interp(share, np.linspace(0, 1, len(tuning.sureness)), tuning.sureness))


def mixed_scores(
    scores: np.ndarray, teacher_logits: np.ndarray, tuning: Tuning, *, multi_label: bool
) -> np.ndarray:
    fast_logits = to_logits(scores, multi_label=multi_label)
    logits = tuning.fast_scale * fast_logits + tuning.teacher_scale * teacher_logits + tuning.bias
    known_words = np.ones(len(scores), np.int32)
    return to_probabilities(logits.astype(np.float32), known_words, multi_label=multi_label)
