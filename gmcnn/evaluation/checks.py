"""Faults in labelled data that would flatter or spoil a model."""

from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import combinations
from typing import NamedTuple

import numpy as np

from gmcnn.posts.columns import comparable
from gmcnn.posts.dataset import Dataset, label_key
from gmcnn.posts.garbling import is_garbled

FEW_POSTS = 10
_ALIKE = 0.85
_MOST_LABELS_COMPARED = 300


class Finding(NamedTuple):
    check: str
    count: int  # type: ignore[assignment]
    message: str
    examples: Sequence[str] = ()  # May hold post text, so never logged.


def cheap_findings(data: Dataset, others: Sequence[Dataset]) -> list[Finding]:
    """`others` are the dev and test sets."""
    findings = [*_repeats(data), *_garbled(data), *_rare_labels(data), *_similar_labels([data, *others])]
    for first, second in combinations([data, *others], 2):
        findings += _overlap(first, second)
    for other in others:
        findings += _unknown_labels(data, other)
    return [finding for finding in findings if finding.count]


def _hashes(texts: Sequence[str]) -> np.ndarray:
    return np.fromiter(map(hash, map(comparable, texts)), np.int64, len(texts))


def _rows_with_copies(hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    ranked = np.sort(hashes)
    rows = np.flatnonzero(np.isin(hashes, ranked[1:][ranked[1:] == ranked[:-1]]))
    return rows, hashes[rows]


def _repeats(data: Dataset) -> Iterator[Finding]:
    rows, hashes = _rows_with_copies(_hashes(data.texts))
    _, firsts, texts = np.unique(hashes, return_index=True, return_inverse=True)
    kinds = {labels: hash(frozenset(labels)) for labels in set(data.labels)}
    labels = np.fromiter((kinds[data.labels[row]] for row in rows), np.int64, len(rows))
    repeated, disputed = (
        rows[np.sort(firsts)],
        rows[np.unique(firsts[texts[labels != labels[firsts][texts]]])],
    )
    count = len(rows) - len(firsts)
    yield Finding(
        "duplicates",
        count,
        f"{count} rows of {data.name} repeat an earlier text; each copy adds weight.",
        [comparable(data.texts[row]) for row in repeated[:3]],
    )
    yield Finding(
        "conflicts",
        len(disputed),
        f"{len(disputed)} texts of {data.name} appear under two labels; choose one for each.",
        [comparable(data.texts[row]) for row in disputed[:3]],
    )


def _garbled(data: Dataset) -> Iterator[Finding]:
    texts = list(filter(is_garbled, data.texts))
    yield Finding(
        "garbled_text",
        len(texts),
        f"{len(texts)} texts of {data.name} look garbled. Give --encoding, or export them again as UTF-8.",
        texts[:3],
    )


def _rare_labels(data: Dataset) -> Iterator[Finding]:
    rare = [label for label, count in data.label_counts.items() if count < FEW_POSTS]
    yield Finding(
        "rare_labels",
        len(rare),
        f"{len(rare)} labels of {data.name} have under {FEW_POSTS} posts; label more, or merge them.",
        rare[:10],
    )


def _similar_labels(datasets: Sequence[Dataset]) -> Iterator[Finding]:
    counts = sum((dataset.label_counts for dataset in datasets), Counter[str]())
    names = dict.fromkeys(label_key(label) for label, _ in counts.most_common(_MOST_LABELS_COMPARED))
    for first, second in combinations(names, 2):
        is_series = _without_digits(first) == _without_digits(second)
        is_opposite = first.endswith(second) or second.endswith(first)  # As approval and disapproval are.
        if not (is_series or is_opposite) and SequenceMatcher(None, first, second).ratio() >= _ALIKE:
            yield Finding(
                "similar_labels",
                1,
                f"The labels {first!r} and {second!r} are nearly the same; is one a typing mistake?",
            )


def _without_digits(label: str) -> str:
    return "".join(character for character in label if not character.isdigit())


def _overlap(first: Dataset, second: Dataset) -> Iterator[Finding]:
    shared = [
        second.texts[row] for row in np.flatnonzero(np.isin(_hashes(second.texts), _hashes(first.texts)))
    ]
    yield Finding(
        "overlap",
        len(shared),
        f"{len(shared)} rows of {second.name} are also in {first.name}, which flatters their scores.",
        shared[:3],
    )


def _unknown_labels(data: Dataset, other: Dataset) -> Iterator[Finding]:
    known = set(map(label_key, data.label_counts))
    unknown = [label for label in other.label_counts if label_key(label) not in known]
    yield Finding(
        "unknown_labels",
        len(unknown),
        f"{other.name} has labels that {data.name} lacks: {', '.join(unknown[:10])}.",
    )
