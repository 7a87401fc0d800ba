"""A last, gentle pass that widens the lessons from their few hundred words to the whole vocabulary.

It also takes out the skew of the labelled posts. A bias added afterwards would do that for short, plain
sentences too, and tip them into the rare labels.
"""

import random
from collections.abc import Sequence

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor, nn

from devtools.pretraining import corpus as texts
from devtools.pretraining.plans import LABELS, PLANS
from devtools.pretraining.student import encode_twice
from gmcnn.models.batches import pad, predict_logits
from gmcnn.models.network import Network
from gmcnn.text.characters import build_character_rules
from gmcnn.text.encoder import Encoder, TextSettings
from gmcnn.text.negation import plain_ids
from gmcnn.text.packing import pack
from gmcnn.training.lessons import Lesson, Lessons
from gmcnn.training.loop import shuffled_batches
from tests.behaviour import HELD_OUT

_FRAMES = {"en": "it is {}", "zh": "我很{}"}
_FACT_SLOTS = ("object", "place", "quality", "do", "did", "event")
_POSTS, _LESSONS, _FEARS = 40_000, 10_000, 1500  # Few posts are about fear.
_WIDENED = {"let_down": 6000, "relieved": 12_000, "plain": 6000}
_BATCH, _LEARNING_RATE, _HIDDEN = 200, 4e-4, 128
_SURE, _DOUBT, _BALANCE = 0.5, 0.02, 0.9

Columns = dict[str, list[int]]  # Each head's places among the network's outputs.


class _Corrected(nn.Module):
    """Adds to each chosen twin a function of its plain word, which so serves words that no lesson has."""

    def __init__(self, table: Tensor, plains: np.ndarray, chosen: np.ndarray) -> None:
        super().__init__()
        self.table, self.plains, self.chosen = table, torch.from_numpy(plains), torch.from_numpy(chosen)
        last = nn.Linear(_HIDDEN, table.shape[1], bias=False)
        nn.init.zeros_(last.weight)
        self.correction = nn.Sequential(nn.Linear(2 * table.shape[1], _HIDDEN), nn.ReLU(), last)

    def forward(self, ids: Tensor) -> Tensor:
        rows, chosen = self.table[ids], self.chosen[ids]
        both = torch.cat([rows[chosen], self.table[self.plains[ids[chosen]]]], dim=1)
        return rows.index_put((chosen,), self.correction(both), accumulate=True)


def polish(
    network: Network, words: Sequence[str], outputs: Sequence[str], labels: texts.Labels, language: str
) -> None:
    plan, plains = PLANS[language], plain_ids(words)
    columns = {
        head: [outputs.index(f"{head}:{name}") for name in LABELS[head]]
        for head in LABELS
        if plan.labels_of(head)
    }
    feelings = _feelings(network, words, columns, language)
    lessons = _wide_lessons(words, feelings, language)
    posts = [text for text, heads in labels.items() if heads.keys() & columns.keys()]
    posts = random.Random(0).sample(posts, min(_POSTS, len(posts)))
    labelled = [*(labels[text] for text in posts), *(texts.lesson_labels(one, plan) for one in lessons)]
    encoded = encode_twice([*posts, *(one.text for one in lessons)], words, language)
    targets = {head: torch.from_numpy(texts.as_targets(labelled, head, LABELS[head])) for head in columns}
    skews = {head: _BALANCE * rows[: len(posts)].sum(dim=0).log() for head, rows in targets.items()}
    table = network.get_parameter("embedding.weight").data
    is_felt = np.isin(feelings[plains], ("negative", "positive")) & (plains != np.arange(len(words)))
    network.embedding = corrected = _Corrected(table, plains, is_felt)
    network.eval().dropout.train()  # Batch norm keeps its statistics.
    chance = np.random.default_rng(0)
    batches = shuffled_batches(np.diff(encoded.offsets)[: len(labelled)], _BATCH, chance, sorted_together=2)
    optimiser = torch.optim.Adam(network.parameters(), _LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0.01, len(batches))
    for rows in batches:
        logits = network(
            *pad(encoded, rows + len(labelled) * chance.integers(2, size=len(rows)), table.device)
        )
        is_post = torch.from_numpy(rows < len(posts))[:, None]
        losses = [
            nn.functional.cross_entropy(
                logits[:, columns[head]] + is_post * skews[head], _doubted(every[rows])
            )
            for head, every in targets.items()
        ]
        torch.stack(losses).sum().backward()
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()
    network.embedding = nn.Embedding.from_pretrained(corrected(torch.arange(len(words))).detach())


def _doubted(targets: Tensor) -> Tensor:
    return targets.lerp(targets.mean(dim=1, keepdim=True), _DOUBT)


def _feelings(network: Network, words: Sequence[str], columns: Columns, language: str) -> np.ndarray:
    """The network's own sentiment for each word, or "" where it is unsure or the word offends."""
    encoder = Encoder(words, build_character_rules(), TextSettings())
    logits = predict_logits(network, encoder.encode(pack([_FRAMES[language].format(word) for word in words])))
    sentiment, offence = (softmax(logits[:, columns[head]], axis=1) for head in ("sentiment", "offensive"))
    is_usable = (sentiment.max(axis=1) > _SURE) & (offence[:, 0] < 0.5) & [word.isalpha() for word in words]
    return np.where(is_usable, np.array(LABELS["sentiment"])[sentiment.argmax(axis=1)], "")


def _wide_lessons(words: Sequence[str], feelings: np.ndarray, language: str) -> list[Lesson]:
    grammar = Lessons(language, seed=3)
    lessons = [*grammar.draw(_LESSONS), *grammar.draw_of("afraid", _FEARS)]
    has_twin = np.bincount(plain_ids(words), minlength=len(words)) > 1
    negative, neutral, positive = (
        [words[row] for row in np.flatnonzero(has_twin & (feelings == label)) if words[row] not in HELD_OUT]
        for label in LABELS["sentiment"]
    )
    wider = dict.fromkeys(("good", "glad"), positive) | dict.fromkeys(
        ("bad", "sad", "angry", "afraid"), negative
    )
    for slot, found in (wider | dict.fromkeys(_FACT_SLOTS, neutral)).items():
        grammar.words[slot] = [*grammar.words.get(slot, ()), *found]
    # Other words between a negator and its feeling.
    grammar.words["any"] = neutral[:500]
    grammar.words["that"] = [
        *grammar.words.get("that", ()),
        *["{any}", "{any} {any}", "{any} {any} {any}"] * 4,
    ]
    return [
        *lessons,
        *(one for meaning, count in _WIDENED.items() for one in grammar.draw_of(meaning, count)),
    ]
