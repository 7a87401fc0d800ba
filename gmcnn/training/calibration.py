"""Mixes the branches, calibrates the scores and sets the thresholds, all on dev data."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit, log_softmax

from gmcnn.evaluation.scores import class_scores, hard_labels

# Keeps a handful of dev posts from silencing a branch, or making the model certain of everything.
_SHRINKAGE = 2.0
_USUAL_LIFT, _POSTS_TO_TRUST_A_LIFT = 0.5, 300
_POSTS_TO_TRUST_A_CLASS = 50


class Mix(NamedTuple):
    """logits = the sum of each branch's logits times its scale, plus the bias."""

    scales: np.ndarray
    bias: np.ndarray
    thresholds: tuple[float, ...] | None = None


def mixed_loss(branches: Sequence[np.ndarray], truth: np.ndarray, *, multi_label: bool) -> float:
    """The dev loss of these branches at their best mix."""
    return _fit_scales(np.array(branches), truth, multi_label)[2]


def fit_mix(
    branches: Sequence[np.ndarray], truth: np.ndarray, shares: np.ndarray, *, multi_label: bool
) -> Mix:
    """`shares` is each label's share of the training posts."""
    stacked = np.array(branches)
    scales, bias, _ = _fit_scales(stacked, truth, multi_label)
    logits = np.tensordot(scales, stacked, 1) + bias
    if multi_label:
        return Mix(scales, bias, _thresholds(expit(logits), truth))
    lift = _lift_for_rare_classes(logits, truth, shares)
    (temperature,), _ = _minimise(
        lambda factor: _loss((logits + lift) * factor, truth, False), np.ones(1), len(truth)
    )
    return Mix(scales * temperature, (bias + lift) * temperature)


def _loss(logits: np.ndarray, truth: np.ndarray, multi_label: bool) -> float:
    if multi_label:
        return -log_expit(np.where(truth, logits, -logits)).sum() / len(truth)
    return -log_softmax(logits, axis=1)[truth].sum() / len(truth)


def _minimise(
    loss: Callable[[np.ndarray], float], start: np.ndarray, posts: int, free: int = 0
) -> tuple[np.ndarray, float]:
    """The last `free` values may be negative."""
    result = minimize(
        lambda values: loss(values) + _SHRINKAGE * np.square(values - start).sum() / posts,
        start,
        bounds=[(0.01, None)] * (len(start) - free) + [(None, None)] * free,
    )
    return result.x, float(result.fun)


def _fit_scales(
    branches: np.ndarray, truth: np.ndarray, multi_label: bool
) -> tuple[np.ndarray, np.ndarray, float]:
    count = len(branches)
    # Independent labels also need an offset; a softmax ignores one.
    start = np.append(np.full(count, 1 / count), 0)
    values, loss = _minimise(
        lambda values: _loss(np.tensordot(values[:count], branches, 1) + values[count], truth, multi_label),
        start,
        len(truth),
        free=1,
    )
    return values[:count], np.full(truth.shape[1], values[count]), loss


def _lift_for_rare_classes(logits: np.ndarray, truth: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Takes out as much of the training set's skew as suits macro-F1 and macro-recall together."""
    strengths = np.linspace(0, 1, 11)
    lifts = [-strength * np.log(shares.clip(min=1e-6)) for strength in strengths]
    tagged = (hard_labels(logits + lift) for lift in lifts)
    # One post of a class with nine would otherwise outweigh dozens of the others.
    trust = (truth.sum(axis=0) / _POSTS_TO_TRUST_A_CLASS).clip(max=1)
    merits = [
        (scores.f1 + scores.recall) @ trust for scores in (class_scores(truth, tags) for tags in tagged)
    ]
    # The peak of a parabola through the merits is steadier than the best of them.
    best = strengths[np.polyval(np.polyfit(strengths, merits, 2), strengths).round(9).argmax()]
    return lifts[-1] * (_USUAL_LIFT + (best - _USUAL_LIFT) * min(len(truth) / _POSTS_TO_TRUST_A_LIFT, 1))


def _thresholds(scores: np.ndarray, truth: np.ndarray) -> tuple[float, ...]:
    """Each label's best threshold for F1, drawn towards the shared one where it has few dev posts."""
    candidates = np.linspace(0.05, 0.7, 27)
    f1 = np.array([class_scores(truth, scores >= threshold).f1 for threshold in candidates])
    own, shared = candidates[f1.argmax(axis=0)], candidates[f1.mean(axis=1).argmax()]
    trust = truth.sum(0) / (truth.sum(0) + _POSTS_TO_TRUST_A_CLASS)
    return tuple((trust * own + (1 - trust) * shared).round(3).tolist())
