"""Tags as Python objects, made from a model's picks."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from gmcnn.engines.probabilities import SCORE_STEPS


class Tag(NamedTuple):
    label: str
    score: float  # A calibrated probability, to three decimals.


class TaskTag(NamedTuple):
    task: str
    label: str
    score: float
    model: str  # The start of its fingerprint.


class TagTable:
    """Makes each distinct tag once, so that tagging a post allocates nothing. Threads may share it."""

    def __init__(
        self, labels: Sequence[str], make: Callable[[str, float], object], *, is_scored: bool = True
    ) -> None:
        """Unless `is_scored`, every score is 1, and the table has one place for each label."""
        self._labels, self._make, self._stride = labels, make, 1 if is_scored else SCORE_STEPS
        self._tags = np.empty(len(labels) * SCORE_STEPS // self._stride + 1, object)
        self._made = np.zeros(len(self._tags), bool)
        self._tags[-1], self._made[-1] = (), True

    def look_up(self, picks: np.ndarray) -> np.ndarray:
        """A tuple of tags for each post."""
        places = picks if self._stride == 1 else picks // self._stride
        for pick in set(picks[~self._made[places]].tolist()):
            self.one(pick)
        tags = self._tags[places[:, 0]]
        for column in places.T[1:]:
            rows = np.flatnonzero(column >= 0)
            tags[rows] += self._tags[column[rows]]
        return tags

    def one(self, pick: int) -> tuple:
        place = pick // self._stride
        if self._tags[place] is None:
            label, step = divmod(pick, SCORE_STEPS)
            self._tags[place] = (self._make(self._labels[label], step / (SCORE_STEPS - 1)),)
            self._made[place] = True
        return self._tags[place]
