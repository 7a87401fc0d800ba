"""Trains IGM-CNN's network on all of a language's tasks together, and on the lessons."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from devtools.pretraining import corpus as texts
from devtools.pretraining.plans import LABELS, PLANS
from gmcnn.models.batches import join, pad
from gmcnn.models.network import Network
from gmcnn.text.characters import build_character_rules
from gmcnn.text.encoder import EDGE, UNKNOWN, Encoded, Encoder, TextSettings
from gmcnn.text.negation import plain_ids
from gmcnn.text.packing import pack
from gmcnn.training.embedding import TunedEmbedding
from gmcnn.training.lessons import Lessons
from gmcnn.training.loop import shuffled_batches

log = logging.getLogger(__name__)

_EPOCHS, _BATCH, _LEARNING_RATE, _DECAY = 4, 256, 3e-3, 0.05
_LESSONS_AN_EPOCH, _LESSON_DOUBT = 24_000, 0.06
_WORD_DROPOUT, _SHORT = 0.1, 12  # Hiding a word of a short text could change what it means.
_SIDE_WEIGHT = 0.5  # Of a head that no starter uses.
_GIST_AXES = 64


class Course(NamedTuple):
    encoded: Encoded  # The posts and then the lessons, from `encode_twice`.
    targets: dict[str, np.ndarray]  # By head, for one copy. A text that has none for a head has zeros.
    posts: int
    labels: list[str]  # Of the heads side by side.


def lay_out(labels: texts.Labels, words: Sequence[str], vectors: np.ndarray, language: str) -> Course:
    grammar = Lessons(language, seed=1)
    lessons = [lesson for _ in range(_EPOCHS) for lesson in grammar.draw(_LESSONS_AN_EPOCH)]
    labelled = [*labels.values(), *(texts.lesson_labels(lesson, PLANS[language]) for lesson in lessons)]
    heads = texts.head_labels(labels)
    targets = {head: texts.as_targets(labelled, head, names) for head, names in heads.items()}
    for rows in (every[len(labels) :] for every in targets.values()):
        rows += _LESSON_DOUBT * (rows.mean(axis=1, keepdims=True) - rows)
    encoded = encode_twice([*labels, *(lesson.text for lesson in lessons)], words, language)
    targets["gist"] = _gists(encoded.select(np.arange(len(labelled))), vectors[plain_ids(words), :_GIST_AXES])
    targets["gist"][len(labels) :] = 0
    names = [f"{head}:{name}" for head in targets for name in heads.get(head, range(_GIST_AXES))]
    return Course(encoded, targets, len(labels), names)


def encode_twice(posts: Sequence[str], words: Sequence[str], language: str) -> Encoded:
    """As a user's model reads them, and then as a starter does."""
    views = (TextSettings(), TextSettings(groups=tuple(Lessons(language).groups)))
    return join([Encoder(words, build_character_rules(), view).encode(pack(posts)) for view in views])


def _gists(encoded: Encoded, vectors: np.ndarray) -> np.ndarray:
    """The mean of each text's rarer words. Predicting it keeps filters for topics that no task has."""
    rarity = 1 / (1 + 1000 * np.bincount(encoded.ids) / len(encoded.ids))
    shape = (len(encoded.known_words), len(vectors))
    sums = sparse.csr_array((rarity[encoded.ids], encoded.ids, encoded.offsets), shape) @ vectors
    gists = sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(min=1e-6)
    return ((gists - gists.mean(axis=0)) / gists.std(axis=0)).astype(np.float32)


def pretrain(network: Network, vectors: np.ndarray, words: Sequence[str], course: Course) -> None:
    device, plains = network.output.weight.device, plain_ids(words)
    counts = np.bincount(course.encoded.ids, minlength=len(words))
    seen = np.maximum(counts, np.bincount(plains, counts, len(words))) > 4  # Twice, in each copy.
    dimension = network.get_parameter("embedding.weight").shape[1]
    network.embedding = embedding = TunedEmbedding(vectors, seen=seen, dimension=dimension, plains=plains)
    targets = {head: torch.from_numpy(rows).to(device) for head, rows in course.targets.items()}
    copy_size, chance = len(course.encoded.known_words) // 2, np.random.default_rng(0)
    epochs = []
    for lessons in np.split(np.arange(course.posts, copy_size), _EPOCHS):
        rows = np.concatenate([np.arange(course.posts), lessons])
        sizes = np.diff(course.encoded.offsets)[rows]
        epochs.append([rows[batch] for batch in shuffled_batches(sizes, _BATCH, chance, sorted_together=2)])
    optimiser = torch.optim.AdamW(network.to(device).train().parameters(), weight_decay=_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser,
        _LEARNING_RATE,
        sum(map(len, epochs)),
        pct_start=0.05,
        anneal_strategy="linear",
        cycle_momentum=False,
    )
    for epoch, batches in enumerate(epochs, 1):
        log.info("Epoch %d of %d", epoch, _EPOCHS)
        for rows in batches:
            ids, lengths = pad(course.encoded, rows + copy_size * chance.integers(2, size=len(rows)), device)
            hidden = (torch.rand(ids.shape, device=device) < _WORD_DROPOUT) & (lengths > _SHORT)[:, None]
            outputs = network(ids.masked_fill(hidden & (ids != EDGE), UNKNOWN), lengths)
            _loss(outputs, {head: every[rows] for head, every in targets.items()}).backward()
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()
    network.embedding = embedding.bake()


def _loss(outputs: Tensor, targets: dict[str, Tensor]) -> Tensor:
    total = outputs.new_zeros(())
    parts = outputs.split([target.shape[1] for target in targets.values()], dim=1)
    for part, (head, target) in zip(parts, targets.items(), strict=True):
        if head == "gist":
            loss = ((part - target).square().mean(dim=1) * target.any(dim=1)).mean()
        else:
            loss = nn.functional.cross_entropy(part, target)
        total += loss * (1 if head in LABELS else _SIDE_WEIGHT)
    return total
