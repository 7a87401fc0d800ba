"""Fits the memory branch: a linear model run to convergence, then pooled so as to keep its scores."""

import warnings
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from gmcnn.models.memory import Memory
from gmcnn.text.encoder import Encoded
from gmcnn.text.features import chunk_of_features, list_features
import os
X=lambda k,d: float(os.environ.get(k,d))

MIN_FEATURES_PER_CHUNK = 3

_MAX_FEATURES = 300_000
_PENALTY = X("C",0.3)


def fit_memory(rows: np.ndarray, encoded: Encoded, truth: np.ndarray) -> tuple[Memory, np.ndarray]:
    """The unpooled branch, its features in chunk order, and the bias that goes with it.

    `truth` is boolean, [post, label].
    """
    keys, posts = list_features(encoded, rows)
    pairs = np.sort(keys.astype(np.int64) << 31 | posts)
    keys, counts = np.unique(pairs[np.diff(pairs, prepend=-1) != 0] >> 31, return_counts=True)
    kept = np.argsort(-counts, kind="stable")[:_MAX_FEATURES]
    kept = kept[counts[kept]>=X("MINDF",1)]
    rarity = 1 + np.log((1 + len(truth)) / (1 + counts[kept]))
    rarity = rarity**X("IDFP",1)
    memory = Memory(rows, keys[kept].astype(np.uint32), _to_bytes(rarity), np.empty((len(kept), 0)))
    if X("NB",0):
        P=(memory.pooled_input(encoded)>0).astype(np.float32)
        pos=P.T@truth.astype(np.float32); neg=counts[kept][:,None]-pos
        pr=truth.mean(0); a=X("NBA",4)
        r=np.abs(np.log((pos+a*pr)/(neg+a*(1-pr)))-np.log(pr/(1-pr)))
        r=np.sqrt((r**2).mean(1))
        memory=replace(memory,values=_to_bytes(rarity*(r+X("NBE",0.2))**X("NB",0)))
    inputs = memory.pooled_input(encoded)
    weight, bias = np.zeros((len(kept), truth.shape[1]), np.float32), np.zeros(truth.shape[1], np.float32)
    for label, column in enumerate(truth.T):
        if 0 < column.sum() < len(column):
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                machine = LinearSVC(C=_PENALTY, dual=True, tol=1e-2, random_state=0, class_weight="balanced" if X("BAL",0) else None).fit(inputs, column)
            weight[:, label], bias[label] = machine.coef_[0], machine.intercept_[0]
    order = _order_by_weight(weight)
    return Memory(rows, memory.keys[order], memory.values[order], weight[order]), bias


def _to_bytes(values: np.ndarray) -> np.ndarray:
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


def pool_memory(wide: Memory, encoded: Encoded, chunk_count: int) -> Memory:
    """Gives each chunk its features' mean weight, then corrects it towards the unpooled scores."""
    inputs = wide.pooled_input(encoded)
    chunks = chunk_of_features(len(wide.keys), chunk_count)
    members = sparse.csr_array((inputs.power(2).sum(axis=0) + 1e-9, (chunks, np.arange(len(chunks)))))
    pooled = replace(wide, weight=members @ wide.weight / members.sum(axis=1)[:, None])
    pooled_inputs = pooled.pooled_input(encoded)
    errors = inputs @ wide.weight - pooled_inputs @ pooled.weight
    corrections = [lsqr(pooled_inputs, column, damp=X("DAMP",0.5), iter_lim=15)[0] for column in errors.T]
    return replace(pooled, weight=(pooled.weight + np.stack(corrections, axis=1)).astype(np.float32))
