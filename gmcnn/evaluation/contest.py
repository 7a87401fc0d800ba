"""Several models on the same posts, under one set of label names."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from gmcnn.errors import UserError
from gmcnn.evaluation.chance import Difference, differences
from gmcnn.evaluation.scores import Evaluation, tag_posts
from gmcnn.model_set import Model
from gmcnn.posts.dataset import Dataset, label_key

_CHANGES_SHOWN = 300


class Change(NamedTuple):
    text: str
    truth: str
    before: str
    after: str
    verdict: str


class Comparison(NamedTuple):
    models: tuple[str, str]
    differences: dict[str, Difference]
    changed: int  # Posts whose tags differ.
    mended: int
    broken: int
    changes: list[Change]  # The first of them, broken ones ahead.


def parse_renames(items: Sequence[str]) -> dict[str, str]:
    renames: dict[str, str] = {}
    for old, _, new in (item.partition("=") for item in items):
        if not (old.strip() and new.strip()):
            raise UserError("--map takes FROM=TO, such as negative=complaint.")
        if renames.setdefault(label_key(old.strip()), new.strip()) != new.strip():
            raise UserError(f"--map gives {old!r} two names. Keep one.")
    return renames


def evaluate_alike(
    models: Mapping[str, Model], data: Dataset, renames: Mapping[str, str], *, min_score: float | None = None
) -> dict[str, Evaluation]:
    """`renames`, by `label_key`, apply to the models' labels and the data's alike, and may merge some."""

    def renamed(label: str) -> str:
        return renames.get(label_key(label), label)

    offered = [label for model in models.values() for label in model.labels]
    for unknown in renames.keys() - set(map(label_key, [*offered, *data.label_names])):
        raise UserError(
            f"--map: neither a model nor {data.name} has the label {unknown!r}. Check its spelling."
        )
    data = replace(data, labels=[tuple(dict.fromkeys(map(renamed, labels))) for labels in data.labels])
    wanted = set(map(label_key, data.label_names))
    for name, model in models.items():
        own = {label_key(renamed(label)) for label in model.labels}
        lacking = wanted - (
            own if wanted.isdisjoint(own) else {label_key(renamed(label)) for label in offered}
        )
        for label in (label for label in data.label_names if label_key(label) in lacking):
            raise UserError(
                f"{data.name} has the label {label!r}, which {name} lacks. Its labels are: "
                f"{', '.join(model.labels[:30])}. Match them with --map FROM=TO, or remove those rows."
            )
    names: dict[str, str] = {}
    for label in map(renamed, offered):
        names.setdefault(label_key(label), label)
    labels, columns = tuple(names.values()), {key: column for column, key in enumerate(names)}
    truth, evaluations = data.truth(labels), {}
    for name, model in models.items():
        scores, predicted = np.zeros(truth.shape, np.float32), np.zeros_like(truth)
        own_scores, own_tags = tag_posts(model, data.texts, min_score)
        for place, label in enumerate(model.labels):
            column = columns[label_key(renamed(label))]
            scores[:, column] = np.maximum(scores[:, column], own_scores[:, place])
            predicted[:, column] |= own_tags[:, place]
        evaluations[name] = Evaluation(labels, data.texts, truth, predicted, scores, model.is_multi_label)
    return evaluations


def compare_pairs(evaluations: Mapping[str, Evaluation]) -> Iterator[Comparison]:
    for (first_name, first), (second_name, second) in combinations(evaluations.items(), 2):
        was_right, is_right = ((one.predicted == one.truth).all(axis=1) for one in (first, second))
        gains, labels = is_right.astype(int) - was_right, np.array(first.labels)
        rows = np.flatnonzero((first.predicted != second.predicted).any(axis=1))
        changes = [
            Change(
                first.texts[row],
                *(
                    ", ".join(labels[table[row]]) or "none"
                    for table in (first.truth, first.predicted, second.predicted)
                ),
                verdict,  # type: ignore[call-arg]
            )
            for gain, verdict in ((-1, "now wrong"), (1, "now right"), (0, "still wrong"))
            for row in rows[gains[rows] == gain][:_CHANGES_SHOWN]
        ]
        yield Comparison(
            (first_name, second_name),
            differences(first.truth, first.predicted, second.predicted),
            len(rows),
            int((gains > 0).sum()),
            int((gains < 0).sum()),
            changes,
        )
