"""Finds tokens that give a label away: the labels were probably assigned by them."""

from collections.abc import Iterator, Sequence

import numpy as np

from gmcnn.evaluation.checks import FEW_POSTS, Finding
from gmcnn.posts.dataset import Dataset
from gmcnn.text.encoder import Encoded
from gmcnn.text.packing import pack
from gmcnn.text.tokenise import Tokeniser

_MOST_TOKENS = 10
_PURITY = 0.95
_COVERAGE = 0.5
_COVERAGE_OF_ONE = 0.1
_POSTS_AT_ONCE = 10_000


def giveaway_findings(data: Dataset, tokeniser: Tokeniser) -> Iterator[Finding]:
    parts, words = _distinct_tokens(data.texts, tokeniser)
    floors = np.maximum(
        FEW_POSTS, _PURITY * sum(np.bincount(part.ids, minlength=len(words)) for part in parts)
    )
    for label, is_own in zip(data.label_names, data.truth(data.label_names).T, strict=True):
        size = int(is_own.sum())
        counts = sum(
            (np.bincount(own.ids, minlength=len(words)) for own in _chosen(parts, is_own)),
            np.zeros(len(words), int),
        )
        pure = np.flatnonzero(counts >= floors).tolist()
        telling = sorted(pure, key=lambda word: (-counts[word], words[word]))[:_MOST_TOKENS]
        covered = sum(
            len(
                np.unique(
                    np.searchsorted(own.offsets, np.flatnonzero(np.isin(own.ids, telling)), side="right")
                )
            )
            for own in (_chosen(parts, is_own) if telling else ())
        )
        is_telling = covered >= _COVERAGE * size or counts[telling].max(initial=0) >= _COVERAGE_OF_ONE * size
        if is_telling and size < 0.9 * len(data.texts):
            spelled = [words[word] for word in telling]
            yield Finding(
                "giveaway_tokens",
                covered,
                f"{covered / size:.0%} of the {label!r} posts hold a token that few other posts have: "
                f"{' '.join(spelled)}. If the labels came from these, remove them from the text.",
                spelled,
            )


def _chosen(parts: Sequence[Encoded], is_chosen: np.ndarray) -> Iterator[Encoded]:
    for part, start in zip(parts, range(0, len(is_chosen), _POSTS_AT_ONCE), strict=True):
        yield part.select(np.flatnonzero(is_chosen[start : start + _POSTS_AT_ONCE]))


def _distinct_tokens(texts: Sequence[str], tokeniser: Tokeniser) -> tuple[list[Encoded], list[str]]:
    """Each post's tokens without repeats, as places in the list of all the words, in parts."""
    id_of: dict[str, int] = {}
    parts = []
    for start in range(0, len(texts), _POSTS_AT_ONCE):
        tokens = tokeniser.tokenise(pack(texts[start : start + _POSTS_AT_ONCE]))
        lengths = np.diff(tokens.offsets)
        firsts, places = tokens.distinct()
        known = np.array([id_of.setdefault(word, len(id_of)) for word in tokens.spell(firsts)], np.int64)
        cells = np.sort(np.repeat(np.arange(len(lengths)), lengths) << 32 | known[places])
        cells = cells[np.diff(cells, prepend=-1) != 0]
        counts = np.bincount(cells >> 32, minlength=len(lengths))
        parts.append(Encoded((cells % (1 << 32)).astype(np.int32), np.append(0, counts.cumsum()), counts))
    return parts, list(id_of)
