"""Turns labelled posts into what a run fits: labels, a vocabulary, and examples as ids."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from gmcnn.errors import UserError
from gmcnn.models.registry import Architecture
from gmcnn.posts.dataset import Dataset
from gmcnn.text.characters import build_character_rules
from gmcnn.text.encoder import Encoder, TextSettings
from gmcnn.text.languages import detect_languages
from gmcnn.text.stop_words import STOP_WORDS
from gmcnn.text.tokenise import Tokeniser
from gmcnn.training.distillation import distil
from gmcnn.training.loop import Examples
from gmcnn.training.settings import Progress, TrainSettings
from gmcnn.training.start import Start, choose_start

if TYPE_CHECKING:
    from gmcnn.training.teacher import Teacher

log = logging.getLogger(__name__)

MAX_LABELS = 1000
FEWEST_UNLABELLED = 1000
DEV_SHARE = 0.1


@dataclass(frozen=True, kw_only=True)
class Material:
    labels: tuple[str, ...]
    multi_label: bool
    shares: np.ndarray  # Each label's share of the labelled training posts.
    languages: tuple[str, ...]
    start: Start
    text: TextSettings
    encoder: Encoder
    train: Examples
    dev: Examples
    dev_data: Dataset
    dev_origin: str  # In words, for the model's card.
    sources: tuple[str, ...]
    record: dict[str, Any]
    teacher: "Teacher | None" = None


def prepare(
    data: Dataset,
    dev: Dataset | None,
    architecture: Architecture,
    settings: TrainSettings,
    *,
    unlabelled: Sequence[str],
    device: str,
    progress: Progress,
) -> Material:
    if settings.remove_stop_words and architecture.unit == "character":
        raise UserError(f"{settings.arch} reads characters, not words. Leave out --remove-stop-words.")
    data = data.without_overruled()
    labels = _checked_labels(data)
    multi_label = data.is_multi_label or bool(dev and dev.is_multi_label)
    train, dev_data = (data, dev) if dev else data.split(DEV_SHARE, seed=settings.seed)
    train = train.weighed()
    truth, dev_truth = train.truth(labels), dev_data.truth(labels)
    sources = [*(settings.sources or [f"{data.name}: {len(data.texts):,} labelled posts"]), *data.credits()]
    record: dict[str, Any] = {"posts": len(data.texts), "seed": settings.seed}
    unlabelled = [*data.unlabelled, *unlabelled]
    texts, targets, teacher = train.texts, truth, None
    if settings.teacher:
        texts, targets, record["teacher_dev_scores"], teacher = distil(
            train, dev_data, unlabelled, settings, multi_label=multi_label, device=device, progress=progress
        )
        sources.append(f"Teacher: {settings.teacher}, whose scores label {len(texts):,} posts")
    progress("Choosing words", 0)
    languages = detect_languages(data.texts, Tokeniser(build_character_rules()))
    if not settings.teacher and _can_learn_slang(unlabelled, architecture):
        from gmcnn.training.slang import common_words, with_slang

        posts = list(dict.fromkeys([*data.texts, *unlabelled]))
        start = choose_start(data.texts, languages, architecture, settings, common_words(posts))
        progress("Learning from the unlabelled posts", 0)
        start = with_slang(start, posts, seed=settings.seed)
        sources.append(f"Word2Vec on {len(posts):,} posts, labelled and unlabelled")
    else:
        start = choose_start(texts if settings.teacher else data.texts, languages, architecture, settings)
    text = TextSettings(architecture.unit, tuple(sorted(STOP_WORDS)) if settings.remove_stop_words else ())
    encoder = Encoder(start.words, build_character_rules(), text)
    examples = Examples.of(encoder, texts, targets)
    if not examples.encoded.known_words.any():
        raise UserError(f"{data.name} has no words to learn from. Check --text-column.")
    return Material(
        labels=labels,
        multi_label=multi_label,
        shares=truth.mean(axis=0),
        languages=languages,
        start=start,
        text=text,
        encoder=encoder,
        train=examples,
        dev=Examples.of(encoder, dev_data.texts, dev_truth),
        dev_data=dev_data,
        dev_origin=dev_data.describe(f"of {dev.name}" if dev else f"held out of {data.name}"),
        sources=(*sources, *start.credits),
        record=record,
        teacher=teacher,
    )


def _can_learn_slang(unlabelled: Sequence[str], architecture: Architecture) -> bool:
    count = len(set(unlabelled))
    if count and (architecture.unit == "character" or not architecture.uses_vectors):
        log.warning("The unlabelled posts are not used: this architecture takes no word vectors.")
        return False
    if 0 < count < FEWEST_UNLABELLED:
        log.warning("The %d unlabelled posts are not used: Word2Vec needs %d.", count, FEWEST_UNLABELLED)
    return count >= FEWEST_UNLABELLED


def _checked_labels(data: Dataset) -> tuple[str, ...]:
    labels = data.label_names
    if len(labels) < 2:
        raise UserError(
            f"Every post in {data.name} has the label {labels[0]!r}. Training needs at least two labels."
        )
    if len(labels) > MAX_LABELS:
        raise UserError(
            f"{data.name} has {len(labels):,} labels; the limit is {MAX_LABELS:,}. Check --label-column."
        )
    return labels
