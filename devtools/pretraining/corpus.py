"""The texts that a base learns from, and the labels that some of them have."""

import gzip
import html
import json
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from devtools.pretraining.plans import MEANINGS, PLANS, Plan, Task
from gmcnn.training.lessons import Lesson

SIGN = re.compile(r"\[[^\[\]\s]{1,8}\]|[\u2600-\u27bf\U0001f300-\U0001faff]")

_SIGN_LABELS = 20
_ESCAPE = re.compile(r"\\u([0-9a-f]{4})")

Labels = dict[str, dict[str, Sequence[str]]]  # By text, then by head.


class Corpus(NamedTuple):
    posts: list[str]  # Labelled or not.
    labels: Labels


def read_rows(data: Path, name: str, split: str) -> list[tuple[str, list[str]]]:
    path = data / name / f"{split}.jsonl.gz"
    if split != "train" and name != "unlabelled" and not path.exists():
        return []
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        rows = [json.loads(line) for line in lines]
    # Some of TweetEval's posts spell a character as \u2019.
    return [
        (
            html.unescape(_ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), row["text"])).strip(),
            row.get("labels", [row.get("label")]),
        )
        for row in rows
        if row["text"].strip()
    ]


def training_rows(data: Path, name: str) -> list[tuple[str, list[str]]]:
    """Without the posts that are also dev or test posts."""
    held_out = {text for split in ("dev", "test") for text, _ in read_rows(data, name, split)}
    return [row for row in read_rows(data, name, "train") if row[0] not in held_out]


def relabelled(rows: list[tuple[str, list[str]]], task: Task) -> list[tuple[str, list[str]]]:
    if not task.renamed:
        return rows
    return [(text, [task.renamed[names[0]]]) for text, names in rows if names[0] in task.renamed]


def read_corpus(data: Path, language: str) -> Corpus:
    plan = PLANS[language]
    sets = {name: training_rows(data, name) for name in dict.fromkeys(task.data for task in plan.tasks)}
    labels: Labels = defaultdict(dict)
    for task in plan.tasks:
        for text, names in relabelled(sets[task.data], task)[: task.most]:
            labels[text][task.head] = names
    unlabelled = [text for text, _ in read_rows(data, "unlabelled", plan.unlabelled)]
    posts = list(dict.fromkeys([*(text for rows in sets.values() for text, _ in rows), *unlabelled]))
    random.Random(0).shuffle(unlabelled)
    return Corpus(posts, dict(islice(_labelled_by_signs(unlabelled), plan.signed_posts)) | labels)


def _labelled_by_signs(posts: list[str]) -> Iterator[tuple[str, dict[str, Sequence[str]]]]:
    """Each post that has a common emoji or emoticon, without it. Which it was is a free label."""
    signs = [set(SIGN.findall(text)) for text in posts]
    common = dict(Counter(sign for found in signs for sign in sorted(found)).most_common(_SIGN_LABELS))
    for text, found in zip(posts, signs, strict=True):
        if (names := sorted(common.keys() & found)) and len(bare := SIGN.sub("", text).strip()) > 3:
            yield bare, {"sign": names}


def head_labels(labels: Labels) -> dict[str, list[str]]:
    found = defaultdict(set)
    for heads in labels.values():
        for head, names in heads.items():
            found[head].update(names)
    return {head: sorted(names) for head, names in sorted(found.items())}


def lesson_labels(lesson: Lesson, plan: Plan) -> dict[str, Sequence[str]]:
    meaning = {"offensive": "safe"} | MEANINGS[lesson.meaning]
    return {head: names.split() for head, names in meaning.items() if plan.labels_of(head)}


def as_targets(labelled: Sequence[dict[str, Sequence[str]]], head: str, names: Sequence[str]) -> np.ndarray:
    """Probabilities, [text, label]. The row of a text that the head has no label for is zero."""
    targets = np.zeros((len(labelled), len(names)), np.float32)
    for row, heads in enumerate(labelled):
        for name in heads.get(head, ()):
            targets[row, names.index(name)] += 1 / len(heads[head])
    return targets
