"""Fits the memory branch: a linear model run to convergence, then pooled so as to keep its scores."""

import warnings
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from gmcnn.errors import UserError
from gmcnn.models.memory import Memory
from gmcnn.text.encoder import Encoded
from gmcnn.text.features import chunk_of_features, list_features

MIN_FEATURES_PER_CHUNK = 3
PENALTIES = (0.15, 0.5, 1.5)

_MAX_FEATURES = 240_000
_MAX_WEIGHTS = 24_000_000  # Features times labels. Fitting holds several arrays of that size.
_PRIOR_POSTS = 4


class MemoryFitter:
    """`truth` is boolean, [post, label]."""

    def __init__(self, rows: np.ndarray, encoded: Encoded, truth: np.ndarray) -> None:
        self._encoded, self._truth = encoded, truth
        present = (_keys_once_a_post(part, rows) for part in encoded.in_parts())
        keys, counts = np.unique(np.concatenate(list(present)), return_counts=True)
        kept = np.argsort(-counts, kind="stable")[: min(_MAX_FEATURES, _MAX_WEIGHTS // truth.shape[1])]
        plain = Memory(rows, keys[kept], np.ones(len(kept), np.uint8), np.empty((len(kept), 0)))
        self._features = replace(plain, values=_feature_values(plain.pooled_input(encoded) > 0, truth))
        self._inputs = self._features.pooled_input(encoded)

    def fit(self, penalty: float) -> tuple[Memory, np.ndarray]:
        """The unpooled branch and its bias: a class-balanced linear SVM for each label."""
        weight = np.zeros((self._inputs.shape[1], self._truth.shape[1]), np.float32)
        bias = np.zeros(self._truth.shape[1], np.float32)
        machine = LinearSVC(C=penalty, dual=True, tol=1e-2, class_weight="balanced", random_state=0)
        for label, column in enumerate(self._truth.T):
            if 0 < column.sum() < len(column):
                with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                    machine.fit(self._inputs, column)
                weight[:, label], bias[label] = machine.coef_[0], machine.intercept_[0]
        return replace(self._features, weight=weight), bias

    def pool(self, wide: Memory, chunk_count: int) -> Memory:
        """Gives each chunk its features' mean weight, then corrects it towards the unpooled scores."""
        order = _order_by_weight(wide.weight)
        usage = self._inputs.power(2).sum(axis=0)[order] + 1e-9
        members = sparse.csr_array((usage, (chunk_of_features(len(order), chunk_count), order)))
        means = members @ wide.weight / members.sum(axis=1)[:, None]
        pooled = Memory(wide.rows, wide.keys[order], wide.values[order], means)
        inputs = pooled.pooled_input(self._encoded)
        errors = self._inputs @ wide.weight - inputs @ means
        corrections = np.stack(
            [lsqr(inputs, column, damp=0.5, iter_lim=15)[0] for column in errors.T], axis=1
        )
        return replace(pooled, weight=(means + corrections).astype(np.float32))


def chunks_for(feature_count: int, wanted: int | None) -> int:
    most = max(feature_count // MIN_FEATURES_PER_CHUNK, 1)
    if wanted and wanted > most:
        raise UserError(
            f"igm-cnn pools this data's {feature_count:,} features into at most {most:,} chunks. "
            "Lower --chunks, or use --arch gm-cnn, which does not pool."
        )
    return wanted or most


def _keys_once_a_post(encoded: Encoded, rows: np.ndarray) -> np.ndarray:
    keys, posts = list_features(encoded, rows)
    cells = np.sort(keys.astype(np.int64) << 31 | posts)
    return (cells[np.diff(cells, prepend=-1) != 0] >> 31).astype(np.uint32)


def _feature_values(presence: sparse.csr_array, truth: np.ndarray) -> np.ndarray:
    """IDF, times how far the feature shifts the labels' odds, as in Wang and Manning's NBSVM."""
    counts = presence.sum(axis=0)[:, None].astype(np.float32)
    shares = truth.mean(axis=0, dtype=np.float32).clip(1e-6, 1 - 1e-6)
    inside = presence.T @ truth.astype(np.float32)
    odds = (inside + _PRIOR_POSTS * shares) / (counts - inside + _PRIOR_POSTS * (1 - shares))
    shift = np.sqrt(np.square(np.log(odds * (1 - shares) / shares)).mean(axis=1))
    values = (1 + np.log((1 + len(truth)) / (1 + counts[:, 0]))) * (shift + 0.2)
    return np.ceil(values / values.max() * 255).astype(np.uint8)


def _order_by_weight(weight: np.ndarray) -> np.ndarray:
    """Puts features that point the same way next to each other, as the leaves of a k-d tree."""
    order = np.arange(len(weight))
    for level in range(int(np.log2(len(weight)))):
        nodes = chunk_of_features(len(weight), 2**level)
        starts = np.flatnonzero(np.diff(nodes, prepend=-1))
        points = weight[order].astype(np.float64)
        sizes = np.bincount(nodes)[:, None]
        spread = np.add.reduceat(points**2, starts) - np.add.reduceat(points, starts) ** 2 / sizes
        order = order[np.lexsort((points[np.arange(len(points)), spread.argmax(axis=1)[nodes]], nodes))]
    return order
