"""Labelled posts in memory, and how they are split."""

import json
import logging
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from gmcnn.errors import UserError
from gmcnn.posts.columns import ReadOptions, comparable, listed
from gmcnn.posts.labels import BadLabel, LabelReader
from gmcnn.posts.reader import KEEP_ALIVE, Reader
from gmcnn.posts.reading import UNREADABLE, Post
from gmcnn.posts.rows import Row, read_rows, rows_of
from gmcnn.posts.tables import Message, plain

log = logging.getLogger(__name__)

_USUAL_SEPARATORS = re.compile("[,;|#，；、]")  # doccano joins labels with #.
_POSTS_SEARCHED_FOR_LABELS = 1000
PERSONS_WEIGHT = 3


def label_key(label: str) -> str:
    """Labels are the same if they differ only in case, width, spaces, a full stop, or as 1 and 1.0 do."""
    return comparable(label).replace(" ", "").rstrip(".。").removesuffix(".0") or label


@dataclass(frozen=True)
class Dataset:
    name: str
    texts: list[str]
    labels: list[tuple[str, ...]]
    unlabelled: list[str] = field(default_factory=list)
    left_out: dict[str, list[int]] = field(default_factory=dict)  # Row numbers, by reason.
    labellers: list[str] = field(default_factory=list)  # Each row's model, or "". Empty if people gave all.

    @cached_property
    def label_counts(self) -> Counter[str]:
        return Counter(chain.from_iterable(self.labels))

    @property
    def label_names(self) -> tuple[str, ...]:
        return tuple(sorted(self.label_counts, key=label_key))

    @property
    def is_multi_label(self) -> bool:
        return any(len(labels) != 1 for labels in self.labels)

    def truth(self, label_names: Sequence[str]) -> np.ndarray:
        """Boolean [post, label]. A label that is not among `label_names` is an error."""
        columns = {label_key(name): column for column, name in enumerate(label_names)}
        column_of = {label: columns.get(label_key(label)) for label in self.label_counts}
        for label, column in column_of.items():
            if column is None:
                close = get_close_matches(label, label_names, n=1)
                raise UserError(
                    f"{self.name} has the label {label!r} ({self.label_counts[label]} rows), which training "
                    f"lacks. {f'Is it {close[0]!r}? ' if close else ''}Rename it or remove those rows; "
                    f"the labels are: {', '.join(label_names[:30])}."
                )
        truth = np.zeros((len(self.texts), len(label_names)), bool)
        for row, labels in enumerate(self.labels):
            for label in labels:
                truth[row, column_of[label]] = True
        return truth

    def select(self, rows: Iterable[int]) -> "Dataset":
        rows = list(rows)
        return replace(
            self,
            texts=[self.texts[row] for row in rows],
            labels=[self.labels[row] for row in rows],
            labellers=[self.labellers[row] for row in rows] if self.labellers else [],
        )

    def describe(self, origin: str) -> str:
        guessed = sum(map(bool, self.labellers))
        return f"{len(self.texts):,} posts {origin}" + f", {guessed:,} of them model-labelled" * (guessed > 0)

    def credits(self) -> list[str]:
        """A line for a model's card on each model that gave labels."""
        counts = Counter(filter(None, self.labellers))
        return [
            f"{self.name}: {count:,} posts are model-labelled, by {name}" for name, count in counts.items()
        ]

    def without_overruled(self) -> "Dataset":
        """Leaves out a model's labels for any text that a person has labelled."""
        if not self.labellers:
            return self
        rows = list(enumerate(zip(self.texts, self.labellers, strict=True)))
        settled = {text for _, (text, labeller) in rows if not labeller}
        return self.select(row for row, (text, labeller) in rows if not labeller or text not in settled)

    def weighed(self) -> "Dataset":
        """Beside models' labels, each of a person's counts several times."""
        persons = [row for row, labeller in enumerate(self.labellers) if not labeller]
        return self.select([*range(len(self.texts)), *persons * (PERSONS_WEIGHT - 1)]) if persons else self

    def split(self, share: float, *, seed: int, most: int = 4000) -> tuple["Dataset", "Dataset"]:
        """Holds out about `share` of each class. Copies of a text stay together; each class keeps a row."""
        copies: dict[str, list[int]] = defaultdict(list)
        for row, text in enumerate(self.texts):
            copies[text].append(row)
        by_class: dict[str, list[list[int]]] = defaultdict(list)
        for rows in copies.values():
            by_class[min(self.labels[rows[0]], key=self.label_counts.__getitem__, default="")].append(rows)
        share = min(share, most / len(self.texts))
        random = np.random.default_rng(seed)
        held = np.zeros(len(self.texts), bool)
        for groups in by_class.values():
            count = min(max(round(share * len(groups)), 1), len(groups) - 1)
            for index in random.permutation(len(groups))[:count]:
                held[groups[index]] = True
        lacking = set(self.label_counts).difference(*(self.labels[row] for row in np.flatnonzero(~held)))
        for rows in copies.values() if lacking else ():
            if supplied := lacking.intersection(chain.from_iterable(self.labels[row] for row in rows)):
                held[rows], lacking = False, lacking - supplied
        if not held.any():
            raise UserError(
                f"{self.name} has too few posts to hold any out. Label at least two for each class."
            )
        return self.select(np.flatnonzero(~held)), self.select(np.flatnonzero(held))


def load_dataset(path: str | Path, options: ReadOptions | None = None) -> Dataset:
    options = options or ReadOptions()
    return _collect(Path(path).name, read_rows(path, Reader(options)), options)


def join_datasets(parts: Sequence[Dataset]) -> Dataset:
    if len(parts) == 1:
        return parts[0]
    labellers = [labeller for part in parts for labeller in part.labellers or [""] * len(part.texts)]
    return Dataset(
        ", ".join(part.name for part in parts),
        [text for part in parts for text in part.texts],
        _spelled_alike([labels for part in parts for labels in part.labels]),
        [text for part in parts for text in part.unlabelled],
        labellers=labellers * any(labellers),
    )


def dataset_of_pairs(name: str, pairs: Iterable[tuple[str, Any]], separator: str | None = None) -> Dataset:
    """Each pair is a text, and its label or labels."""
    options = ReadOptions(label_fields=("label",), label_separator=separator)
    messages = (
        Message(number, json.dumps(plain({"text": text, "label": label})).encode())
        for number, (text, label) in enumerate(pairs, 1)
    )
    return _collect(name, rows_of(messages, Reader(options)), options)


def _collect(name: str, rows: Iterator[Row], options: ReadOptions) -> Dataset:
    texts, raw_labels, labellers, unlabelled, left_out = [], [], [], [], defaultdict(list)

    def posts() -> Iterator[Row]:
        for row in rows:
            if type(row.reading) is Post and row.reading.text.strip():
                yield row
            elif row.reading.reason != KEEP_ALIVE:
                blank = "the text is blank" if type(row.reading) is Post else "the post is deleted"
                left_out[row.reading.reason or blank].append(row.number)

    remaining = posts()
    if head := list(islice(remaining, _POSTS_SEARCHED_FOR_LABELS)):
        reader = _label_reader(name, head, options)
        for number, post in chain(head, remaining):
            try:
                labels = reader.read(post.node)
            except (BadLabel, *UNREADABLE) as fault:
                left_out[str(fault) if isinstance(fault, BadLabel) else "the label is not UTF-8"].append(
                    number
                )
                continue
            if labels is None:
                left_out["the label is blank, so the post counts as unlabelled"].append(number)
                unlabelled.append(post.text.strip())
            else:
                texts.append(post.text.strip())
                raw_labels.append(labels)
                labellers.append(sys.intern(reader.labeller(post.node, labels)))
        for path in reader.unmatched:
            keys = listed(list(head[0].reading.node.members))
            raise UserError(f"{name}: --label-column {path} matches nothing. The posts have {keys}.")
    if not any(raw_labels):
        reason = max(
            left_out, key=lambda reason: len(left_out[reason]), default="it has no rows with a label"
        )
        raise UserError(f"{name} has no labelled posts: {reason}.")
    for reason, numbers in left_out.items():
        examples = ", ".join(map(str, numbers[:5])) + (", ..." if len(numbers) > 5 else "")
        log.warning("%s: left out %d rows (%s): %s", name, len(numbers), examples, reason)
    if options.label_separator and max(map(len, raw_labels)) == 1:
        log.warning("%s: --label-separator %r is in no label", name, options.label_separator)
    data = Dataset(
        name, texts, _spelled_alike(raw_labels), unlabelled, dict(left_out), labellers * any(labellers)
    )
    if not options.label_separator:
        _refuse_joined_labels(name, set(data.label_counts))
    return data


def _spelled_alike(rows: list[tuple[str, ...]]) -> list[tuple[str, ...]]:
    spelling = _commonest_spellings(Counter(chain.from_iterable(rows)))
    merged = {labels: tuple(dict.fromkeys(spelling[label] for label in labels)) for labels in set(rows)}
    return [merged[labels] for labels in rows]


def _label_reader(name: str, head: list[Row], options: ReadOptions) -> LabelReader:
    try:
        reader = LabelReader(options, [row.reading.node for row in head])
    except UserError as error:
        raise UserError(f"{name}: {error}") from None
    log.info("%s: labels from %s", name, listed(reader.fields))
    return reader


def _commonest_spellings(counts: Counter[str]) -> dict[str, str]:
    commonest: dict[str, str] = {}
    for label in sorted(counts, key=lambda label: (-counts[label], label != label_key(label))):
        commonest.setdefault(label_key(label), label)
    return {label: commonest[label_key(label)] for label in counts}


def _refuse_joined_labels(name: str, labels: set[str]) -> None:
    for label in sorted(labels):
        separator = _USUAL_SEPARATORS.search(label)
        parts = [part.strip() for part in label.split(separator[0])] if separator else []
        if separator and all(parts) and not labels.isdisjoint(parts):
            raise UserError(
                f"{name} has the label {label!r}, which looks like several. If a post can have more than "
                f"one label, give --label-separator '{separator[0]}'; if not, rename it."
            )
