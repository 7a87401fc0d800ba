"""Turns labelled and unlabelled posts into many more examples, each with a teacher's scores."""

import logging
import re
import tempfile
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gmcnn.errors import needs_extra
from gmcnn.evaluation.scores import hard_labels, summarise
from gmcnn.posts.dataset import Dataset
from gmcnn.text.characters import CHINESE_RANGES
from gmcnn.training.settings import Progress, TrainSettings

if TYPE_CHECKING:
    from gmcnn.training.teacher import Teacher

log = logging.getLogger(__name__)

_TEMPERATURE = 1.5
_AUGMENTED_POSTS = 20_000
_PIECE = re.compile(rf"[{CHINESE_RANGES}]{{1,2}}|[^\s{CHINESE_RANGES}]+\s*")


class Distilled(NamedTuple):
    texts: list[str]  # The student's, labelled ones first.
    targets: np.ndarray
    dev_scores: dict[str, float]  # The teacher's.
    teacher: "Teacher"


def distil(
    train: Dataset,
    dev: Dataset,
    unlabelled: Sequence[str],
    settings: TrainSettings,
    *,
    multi_label: bool,
    device: str,
    progress: Progress,
) -> Distilled:
    with needs_extra("teacher", "--teacher"):
        from gmcnn.training.teacher import Teacher

        if settings.keep_teacher:  # So that a missing package is named before the slow part, not after.
            for package in ("onnxruntime", "onnxscript"):
                import_module(package)

    truth = train.truth(train.label_names)
    copies = min(max(_AUGMENTED_POSTS // len(truth), 1), 10) if settings.augment is None else settings.augment
    held_out = set(dev.texts)
    extra = [*augment(train.texts, copies), *(text for text in unlabelled if text not in held_out)]
    with tempfile.TemporaryDirectory() as scratch:
        teacher = Teacher(
            settings.teacher or "",
            train.texts,
            truth,
            epochs=settings.teacher_epochs,
            multi_label=multi_label,
            folder=settings.teacher_folder or Path(scratch),
            device=device,
            progress=progress,
        )
        scores = teacher.probabilities(dev.texts)
        targets = teacher.probabilities(
            [*train.texts, *extra], temperature=1 if multi_label else _TEMPERATURE
        )
    summary = summarise(dev.truth(train.label_names), hard_labels(scores, multi_label=multi_label))
    log.info("The teacher's dev macro-F1 is %.1f", 100 * summary["macro_f1"])
    targets[: len(truth)] = (targets[: len(truth)] + truth) / 2
    return Distilled([*train.texts, *extra], targets, summary, teacher)


def augment(texts: Sequence[str], copies: int) -> list[str]:
    """Posts with words dropped, cut short, or joined to part of another. The teacher says what they mean.

    The same for every seed, so that the teacher's scores can be reused.
    """
    random = np.random.default_rng(0)
    posts = [_PIECE.findall(text) or [text] for text in texts]

    def part_of(pieces: list[str]) -> list[str]:
        size = max(round(len(pieces) * random.uniform(0.3, 0.7)), 1)
        start = random.integers(len(pieces) - size + 1)
        return pieces[start : start + size]

    def change(pieces: list[str]) -> list[str]:
        way = random.integers(3)
        if way == 0:
            return [piece for piece in pieces if random.random() > 0.25] or pieces
        return part_of(pieces) + ([" ", *part_of(posts[random.integers(len(posts))])] if way == 1 else [])

    return ["".join(change(pieces)) for _ in range(copies) for pieces in posts]
