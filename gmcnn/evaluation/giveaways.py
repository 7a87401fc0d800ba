"""Finds tokens that give a label away: the labels were probably assigned by them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from gmcnn.evaluation.checks import FEW_POSTS, Finding
from gmcnn.posts.dataset import Dataset
from gmcnn.text.packing import pack
from gmcnn.text.tokenise import Tokeniser, Tokens

_MOST_TOKENS = 10
_PURITY = 0.95
_COVERAGE = 0.5
_COVERAGE_OF_ONE = 0.1
_POSTS_AT_ONCE = 4000
_BUCKETS = 1 << 22  # Counting by these rules out most rare tokens, which are most of the distinct ones.


class _Part(NamedTuple):
    tokens: Tokens
    keys: np.ndarray  # [token]
    posts: np.ndarray  # [token]
    truth: np.ndarray  # [post, label]


def giveaway_findings(data: Dataset, tokeniser: Tokeniser) -> Iterator[Finding]:
    """Cuts the posts up to three times, as their tokens would take more memory than they do."""
    names, truth = data.label_names, data.truth(data.label_names)

    def parts() -> Iterator[_Part]:
        for start in range(0, len(truth), _POSTS_AT_ONCE):
            tokens = tokeniser.tokenise(pack(data.texts[start : start + _POSTS_AT_ONCE]))
            posts = np.repeat(np.arange(len(tokens.offsets) - 1), np.diff(tokens.offsets))
            yield _Part(tokens, tokens.keys[: len(posts)], posts, truth[start : start + _POSTS_AT_ONCE])

    uses = np.zeros(_BUCKETS, np.uint32)
    for part in parts():
        np.add.at(uses, part.keys % _BUCKETS, np.uint32(1))
    telling, covered = _telling_words(parts(), uses >= FEW_POSTS), Counter[int]()
    keys = {label: pack(list(counts)).keys() for label, counts in telling.items()}
    for part in parts() if telling else ():
        for label, wanted in keys.items():
            is_own = part.truth[part.posts, label]
            covered[label] += len(np.unique(part.posts[is_own][np.isin(part.keys[is_own], wanted)]))
    for label, counts in sorted(telling.items()):
        size = int(truth[:, label].sum())
        is_telling = covered[label] >= _COVERAGE * size or max(counts.values()) >= _COVERAGE_OF_ONE * size
        if is_telling and size < 0.9 * len(truth):
            yield Finding(
                "giveaway_tokens",
                covered[label],
                f"{covered[label] / size:.0%} of the {names[label]!r} posts hold a token that few other "
                f"posts have: {' '.join(counts)}. If the labels came from these, remove them from the text.",
                list(counts),
            )


def _telling_words(parts: Iterable[_Part], may_be_common: np.ndarray) -> dict[int, dict[str, int]]:
    """By label, the commonest words that are nearly all in its posts, and how many of those have each."""
    id_of: dict[str, int] = {}
    cells = np.zeros(0, np.int64)  # Each is a word, above a label + 1, or above 0 for all labels.
    counts: np.ndarray = np.zeros(0)
    waiting = list[np.ndarray]()
    for part in chain(parts, [None]):
        if part:
            kept = np.flatnonzero(may_be_common[part.keys % _BUCKETS])
            _, firsts, places = np.unique(part.keys[kept], return_index=True, return_inverse=True)
            ids = np.array(
                [id_of.setdefault(word, len(id_of)) for word in part.tokens.spell(kept[firsts])], int
            )
            present = np.sort(part.posts[kept] << 32 | ids[places])
            posts, words = np.divmod(present[np.diff(present, prepend=-1) != 0], 1 << 32)
            waiting.append(words << 32)
            for label in np.flatnonzero(part.truth.any(axis=0)):
                waiting.append(words[part.truth[:, label][posts]] << 32 | label + 1)
        if not part or sum(map(len, waiting)) > len(cells):
            new, times = np.unique(np.concatenate([cells[:0], *waiting]), return_counts=True)
            cells, places = np.unique(np.append(cells, new), return_inverse=True)
            counts, waiting = np.bincount(places, np.append(counts, times)), []
    (words, labels), spelled = np.divmod(cells, 1 << 32), list(id_of)
    is_pure = (labels > 0) & (counts >= np.maximum(FEW_POSTS, _PURITY * counts[labels == 0][words]))
    telling = defaultdict[int, dict[str, int]](dict)
    for cell in sorted(np.flatnonzero(is_pure), key=lambda cell: (-counts[cell], spelled[words[cell]])):
        if len(own := telling[int(labels[cell]) - 1]) < _MOST_TOKENS:
            own[spelled[words[cell]]] = int(counts[cell])
    return telling
