"""Scores a model on labelled posts. A post that gets no tag counts as a miss."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gmcnn.classifier import Classifier
from gmcnn.engines.probabilities import SCORE_STEPS
from gmcnn.evaluation.chance import Interval, score_intervals, share_interval
from gmcnn.model_set import Model
from gmcnn.posts.dataset import Dataset
from gmcnn.text.packing import pack

_CALIBRATION_BINS = 10


class ClassScores(NamedTuple):
    """Each field has one value a label."""

    precision: np.ndarray
    recall: np.ndarray
    f1: np.ndarray
    support: np.ndarray


class CalibrationBin(NamedTuple):
    score: float
    precision: float
    tags: int


class Threshold(NamedTuple):
    min_score: float
    precision: float
    coverage: float  # The share of posts that keep a tag.
    interval: Interval  # Of the precision.


class Mistake(NamedTuple):
    text: str
    truth: str
    tag: str
    score: float


def hard_labels(scores: np.ndarray, *, multi_label: bool = False) -> np.ndarray:
    """Boolean [post, label]: each post's best label or, with `multi_label`, those that score a half."""
    return scores >= 0.5 if multi_label else np.eye(scores.shape[1], dtype=bool)[scores.argmax(axis=1)]


def class_scores(truth: np.ndarray, predicted: np.ndarray) -> ClassScores:
    """Both arguments are boolean, [post, label]."""
    hits, support, tagged = (truth & predicted).sum(0), truth.sum(0), predicted.sum(0)
    return ClassScores(
        hits / tagged.clip(min=1),
        hits / support.clip(min=1),
        2 * hits / (tagged + support).clip(min=1),
        support,
    )


def summarise(truth: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    """Accuracy needs every label of a post right. Macro averages leave out labels with no posts."""
    classes = class_scores(truth, predicted)
    present = classes.support > 0
    return {
        "accuracy": float((truth == predicted).all(axis=1).mean()),
        "macro_f1": float(classes.f1[present].mean()),
        "macro_recall": float(classes.recall[present].mean()),
    }


@dataclass(frozen=True)
class Evaluation:
    labels: tuple[str, ...]
    texts: list[str]
    truth: np.ndarray
    predicted: np.ndarray
    scores: np.ndarray
    is_multi_label: bool

    def summary(self) -> dict[str, float]:
        bins = self.calibration()
        gaps = sum(abs(bin.score - bin.precision) * bin.tags for bin in bins)
        error = gaps / max(int(self.predicted.sum()), 1)
        return {**summarise(self.truth, self.predicted), "calibration_error": error}

    def intervals(self) -> dict[str, Interval]:
        return score_intervals(self.truth, self.predicted)

    def majority_baseline(self) -> dict[str, float]:
        """The scores of giving every post the commonest label."""
        commonest = np.arange(len(self.labels)) == self.truth.sum(axis=0).argmax()
        return summarise(self.truth, np.broadcast_to(commonest, self.truth.shape))

    def never_found(self) -> list[str]:
        classes = self.classes()
        return [self.labels[label] for label in np.flatnonzero((classes.support > 0) & (classes.recall == 0))]

    def classes(self) -> ClassScores:
        return class_scores(self.truth, self.predicted)

    def confusion(self) -> np.ndarray:
        """[true label, tag], with a last column for posts that got no tag."""
        tags = np.column_stack([self.predicted, ~self.predicted.any(axis=1)])
        return (self.truth.T.astype(float) @ tags).astype(int)

    def calibration(self) -> list[CalibrationBin]:
        scores, right = self.scores[self.predicted], self.truth[self.predicted]
        bins = (scores * _CALIBRATION_BINS).astype(int).clip(max=_CALIBRATION_BINS - 1)
        members = (bins == index for index in np.unique(bins))
        return [
            CalibrationBin(float(scores[rows].mean()), float(right[rows].mean()), int(rows.sum()))
            for rows in members
        ]

    def threshold_for(self, precision: float) -> Threshold | None:
        """The lowest --min-score at which even the low end of the tags' precision is this high, if any."""
        # --min-score replaces a multi-label model's own thresholds, so every label is a candidate.
        candidates = self.scores > 0 if self.is_multi_label else self.predicted
        steps = (self.scores[candidates] * (SCORE_STEPS - 1)).astype(int)
        tagged = np.bincount(steps, minlength=SCORE_STEPS)[::-1].cumsum()[::-1]
        right = np.bincount(steps, self.truth[candidates], minlength=SCORE_STEPS)[::-1].cumsum()[::-1]
        low, high = share_interval(right, tagged)
        enough = np.flatnonzero((low >= precision) & (tagged > 0))
        if not len(enough):
            return None
        step = int(enough[0])
        min_score = step / (SCORE_STEPS - 1)
        coverage = (candidates & (self.scores >= min_score)).any(axis=1).mean()
        return Threshold(
            min_score,
            float(right[step] / tagged[step]),
            float(coverage),
            (float(low[step]), float(high[step])),
        )

    def worst_mistakes(self, count: int) -> list[Mistake]:
        """The wrong tags that the model was surest of."""
        wrong = self.scores * (self.predicted & ~self.truth)
        names = np.array(self.labels)
        return [
            Mistake(
                self.texts[row],
                ", ".join(names[self.truth[row]]),
                self.labels[wrong[row].argmax()],
                float(wrong[row].max()),
            )
            for row in np.argsort(-wrong.max(axis=1), kind="stable")[:count]
            if wrong[row].any()
        ]


def evaluate(classifier: Classifier, dataset: Dataset, *, min_score: float | None = None) -> Evaluation:
    truth = dataset.truth(classifier.labels)
    scores, predicted = tag_posts(classifier, dataset.texts, min_score)
    return Evaluation(classifier.labels, dataset.texts, truth, predicted, scores, classifier.is_multi_label)


def tag_posts(model: Model, texts: list[str], min_score: float | None) -> tuple[np.ndarray, np.ndarray]:
    """Each label's score, and whether it is a tag: both [post, label]."""
    if isinstance(model, Classifier):
        scores, rows = model.scores(texts), np.arange(len(texts))
        picks = model.pick(scores, min_score=min_score)
    else:
        rows, picks = model.match(model.tokeniser.tokenise(pack(texts)))
    predicted = np.zeros((len(texts), len(model.labels)), bool)
    predicted[rows[np.nonzero(picks >= 0)[0]], picks[picks >= 0] // SCORE_STEPS] = True
    return scores if isinstance(model, Classifier) else predicted.astype(np.float32), predicted
