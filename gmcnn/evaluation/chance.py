"""How much of a score, or of the difference between two, may be chance."""

from typing import NamedTuple

import numpy as np

METRICS = ("accuracy", "macro_f1", "macro_recall")

Interval = tuple[float, float]  # It holds the true value 95% of the time.

_Z = 1.96
_DRAWS, _DRAWS_AT_ONCE = 2000, 100


class Difference(NamedTuple):
    difference: float  # The second model's score, less the first's.
    interval: Interval
    p_value: float
    beyond_chance: bool


def share_interval(right: np.ndarray, total: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's, which holds for few posts and for shares near 1."""
    centre, spread = (
        right + _Z**2 / 2,
        _Z * np.sqrt(right * (total - right) / np.maximum(total, 1) + _Z**2 / 4),
    )
    return (centre - spread) / (total + _Z**2), ((centre + spread) / (total + _Z**2)).clip(max=1)


def score_intervals(truth: np.ndarray, predicted: np.ndarray) -> dict[str, Interval]:
    """By the Bayesian bootstrap. One more post is right, and one wrong, so that few prove little."""
    (truth, predicted), counts = _distinct(truth, predicted)
    low, high = share_interval(counts[(truth == predicted).all(axis=1)].sum(), counts.sum())
    classes = np.eye(truth.shape[1], dtype=bool)[truth.any(axis=0)]
    tallies = _tallies(np.vstack([truth, classes, classes]), np.vstack([predicted, classes, classes & False]))
    weights, random = (
        np.append(counts, np.full(2 * len(classes), 1 / len(classes))),
        np.random.default_rng(0),
    )
    draws = [_scores(_resampled(weights, random) @ tallies) for _ in range(_DRAWS // _DRAWS_AT_ONCE)]
    own = _scores(counts[None] @ tallies[: len(counts)])[0]
    ends = np.quantile(np.vstack(draws), (0.025, 0.975), axis=0)
    ends = np.stack([np.minimum(ends[0], own), np.maximum(ends[1], own)], axis=1)
    return dict(zip(METRICS, map(tuple, ends.tolist()), strict=True)) | {
        "accuracy": (float(low), float(high))
    }


def differences(truth: np.ndarray, first: np.ndarray, second: np.ndarray) -> dict[str, Difference]:
    """On the same posts. The test swaps the two models' tags on each post at random."""
    (truth, first, second), counts = _distinct(truth, first, second)
    before, after, random = _tallies(truth, first), _tallies(truth, second), np.random.default_rng(0)
    totals = counts[None] @ before, counts[None] @ after
    observed = (_scores(totals[1]) - _scores(totals[0]))[0]
    resampled, swapped = [], []
    for _ in range(_DRAWS // _DRAWS_AT_ONCE):
        weights = _resampled(counts, random)
        resampled.append(_scores(weights @ after) - _scores(weights @ before))
        moved = random.binomial(counts, 0.5, (_DRAWS_AT_ONCE, len(counts))) @ (after - before)
        swapped.append(_scores(totals[1] - moved) - _scores(totals[0] + moved))
    p_values = (1 + (np.abs(np.vstack(swapped)) >= np.abs(observed) - 1e-9).sum(axis=0)) / (1 + _DRAWS)
    ends = np.quantile(np.vstack(resampled), (0.025, 0.975), axis=0).T.tolist()
    return {
        metric: Difference(float(gap), (low, high), float(p_value), bool(p_value < 0.05))
        for metric, gap, (low, high), p_value in zip(METRICS, observed, ends, p_values, strict=True)
    }


def _distinct(*tables: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """Most posts repeat another's labels and tags, so each kind is drawn once, with its count."""
    packed = np.ascontiguousarray(np.packbits(np.hstack(tables), axis=1))
    _, firsts, counts = np.unique(packed.view(f"V{packed.shape[1]}"), return_index=True, return_counts=True)
    return [table[firsts] for table in tables], counts


def _resampled(counts: np.ndarray, random: np.random.Generator) -> np.ndarray:
    return random.gamma(counts, size=(_DRAWS_AT_ONCE, len(counts)))


def _tallies(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """What each post adds: 1, whether it is right, and then each class's hits, posts and tags."""
    present = truth.any(axis=0)
    parts = (table[:, present] for table in (truth & predicted, truth, predicted))
    return np.column_stack([np.ones(len(truth)), (truth == predicted).all(axis=1), *parts])


def _scores(totals: np.ndarray) -> np.ndarray:
    """[draw, metric], from sums of `_tallies`."""
    hits, posts, tags = np.split(totals[:, 2:], 3, axis=1)
    f1, recall = 2 * hits / (posts + tags).clip(min=1e-300), hits / posts.clip(min=1e-300)
    return np.column_stack([totals[:, 1] / totals[:, 0], f1.mean(axis=1), recall.mean(axis=1)])
