"""What each share of second opinions gains in accuracy and costs in speed."""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from gmcnn.classifier import Classifier
from gmcnn.evaluation.scores import Evaluation
from gmcnn.posts.dataset import Dataset

USUAL_SHARES = (0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3)


class ShareScores(NamedTuple):
    share: float
    sent: float  # The share of these posts that the dev data's threshold picks.
    accuracy: float
    macro_f1: float
    macro_recall: float
    calibration_error: float
    posts_per_s: float


def weigh_shares(
    classifier: Classifier, dataset: Dataset, shares: Iterable[float], evaluate: Callable[[], Evaluation]
) -> Iterator[ShareScores]:
    """The classifier needs a second opinion. Speeds are one process's, from texts to tags."""
    opinion, posts = classifier.second_opinion, len(dataset.texts)
    assert opinion is not None
    own_share, opinion.texts_remembered = opinion.share, posts
    opinion.forget()
    opinion.share = 0
    classifier.classify(dataset.texts[:100])  # The first call loads the kernels.
    fast_s = earlier_s = 0.0
    for opinion.share in sorted({0, *shares}):
        if opinion.device != "cpu":
            opinion.forget()
        sure_before, started = opinion.counts["sure"], time.perf_counter()
        evaluation = evaluate()
        seconds = earlier_s + time.perf_counter() - started
        fast_s = fast_s or seconds
        if opinion.device == "cpu":
            # The teacher is slow here, so each share reuses the answers of the last, and adds their time.
            earlier_s = max(seconds - fast_s, 0)
        sent = 1 - (opinion.counts["sure"] - sure_before) / posts
        yield ShareScores(opinion.share, sent, **evaluation.summary(), posts_per_s=posts / seconds)
    opinion.share = own_share
