"""Logits to probabilities, and probabilities to the labels that a post gets."""

import math

import numpy as np

from gmcnn.compiled.jit import kernel

SCORE_STEPS = 1001  # 0.000 to 1.000


def to_probabilities(logits: np.ndarray, known_words: np.ndarray, *, multi_label: bool) -> np.ndarray:
    scores = np.zeros(logits.shape, np.float32)
    normalise_into(logits, known_words, multi_label, scores)
    return scores


def pick_labels(scores: np.ndarray, floors: np.ndarray, count: int) -> np.ndarray:
    """[post, count], best first: label * SCORE_STEPS + the rounded score, or -1 where too few qualify."""
    picks = np.full((len(scores), count), -1, np.int64)
    pick_into(scores, floors, np.empty(len(floors), np.float32), picks)
    return picks


@kernel
def normalise_into(
    logits: np.ndarray, known_words: np.ndarray, multi_label: bool, scores: np.ndarray
) -> None:
    for post in range(len(logits)):
        if known_words[post] == 0:
            continue
        top, total = logits[post, 0], np.float32(0)
        for logit in logits[post]:
            top = max(top, logit)
        for label, logit in enumerate(logits[post]):
            scores[post, label] = 1 / (1 + math.exp(-logit)) if multi_label else math.exp(logit - top)
            total += scores[post, label]
        for label in range(0 if multi_label else logits.shape[1]):
            scores[post, label] /= total


@kernel
def pick_into(scores: np.ndarray, floors: np.ndarray, remaining: np.ndarray, picks: np.ndarray) -> None:
    for post in range(len(scores)):
        for label, score in enumerate(scores[post]):
            remaining[label] = score if score >= floors[label] else 0
        for place in range(picks.shape[1]):
            best, best_score = 0, np.float32(0)
            for label, score in enumerate(remaining):
                best = label if score > best_score else best
                best_score = max(score, best_score)
            if best_score == 0:
                break
            picks[post, place] = best * SCORE_STEPS + int(best_score * (SCORE_STEPS - 1) + 0.5)
            remaining[best] = 0
