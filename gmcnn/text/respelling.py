"""Maps a word that the vocabulary lacks to ids that it has: by a plainer spelling, a lemma or a split."""

import math
from typing import NamedTuple

import numpy as np

from gmcnn.compiled.jit import inlined
from gmcnn.compiled.perfect_hash import EMPTY_KEY, extend_key, find, span_key
from gmcnn.text.lexicon import Lexicon, cost_of, id_of, is_affix
from gmcnn.text.typos import mend_typo, unmask

MAX_PARTS = 6
LONGEST_RESOLVED = 48

_NO_ID = 1 << 31
_MAX_STRETCHES = 3
_SHORTEST_PLURAL = 5
_LONGEST_PART = 16
_SHORT_WORD_IDS = (0, 60, 400, 6000)  # By length: a short part must be this common to be believed.
_MIN_MEAN_PART = 2.5


class Drafts(NamedTuple):
    """Working space. The last four describe the best split that ends at each position."""

    ids: np.ndarray
    plain: np.ndarray
    spelling: np.ndarray
    costs: np.ndarray
    part_counts: np.ndarray
    last_starts: np.ndarray
    last_ids: np.ndarray

    @classmethod
    def allocate(cls) -> "Drafts":
        size = LONGEST_RESOLVED + 1
        kinds = (np.uint32, np.uint32, np.float64, np.int64, np.int64, np.int64)
        return cls(np.empty(MAX_PARTS, np.int32), *(np.empty(size, kind) for kind in kinds))


@inlined
def respell(word: np.ndarray, lexicon: Lexicon, drafts: Drafts, ids: np.ndarray) -> None:
    """Writes up to MAX_PARTS ids for the word's code points, and zeros after them."""
    for place in range(MAX_PARTS):
        ids[place] = 0
    plain = drafts.plain[: _without_apostrophes(word, drafts.plain)]
    commonest, lemma, choice, choice_count = _NO_ID, 0, 0, 1
    while choice < choice_count:
        length, choice_count = _unstretch(plain, choice, drafts.spelling)
        commonest = min(commonest, id_of(lexicon, span_key(drafts.spelling, 0, length)) or _NO_ID)
        lemma = lemma or _lemma_id(drafts.spelling[:length], lexicon)
        choice += 1
    ids[0] = commonest if commonest < _NO_ID else lemma
    if ids[0]:
        return
    ids[0] = unmask(plain, lexicon, drafts.spelling)
    if ids[0]:
        return
    mended, cost = mend_typo(plain, lexicon)
    for choice in range(choice_count):
        length = _unstretch(plain, choice, drafts.spelling)[0]
        if not ids[0]:
            split(drafts.spelling[:length], lexicon, drafts, ids, cost)
    ids[0] = ids[0] or mended


@inlined
def _without_apostrophes(word: np.ndarray, out: np.ndarray) -> int:
    """Also drops a possessive's s. Returns the length."""
    is_possessive = len(word) > 2 and word[-2] == ord("'") and word[-1] == ord("s")
    length = 0
    for code in word[: len(word) - is_possessive]:
        out[length] = code
        length += code != ord("'")
    return length


@inlined
def _unstretch(word: np.ndarray, choice: int, out: np.ndarray) -> tuple[int, int]:
    """goooood gives good or, where that stretch's bit of `choice` is set, god.

    Returns the length, and how many choices the word has.
    """
    length = start = stretches = 0
    while start < len(word):
        end = start + 1
        while end < len(word) and word[end] == word[start]:
            end += 1
        copies = end - start
        if copies > 2 and stretches < _MAX_STRETCHES:
            copies = 2 - (choice >> stretches & 1)
            stretches += 1
        for at in range(length, length + copies):
            out[at] = word[start]
        length, start = length + copies, end
    return length, 1 << stretches


@inlined
def _lemma_id(word: np.ndarray, lexicon: Lexicon) -> int:
    place = find(lexicon.inflections, span_key(word, 0, len(word)))
    if place:
        return id_of(lexicon, lexicon.lemma_keys[place])
    if len(word) >= _SHORTEST_PLURAL and word[-1] == ord("s"):  # A plural that the dictionary lacks.
        return id_of(lexicon, span_key(word, 0, len(word) - 1))
    return 0


@inlined
def split(word: np.ndarray, lexicon: Lexicon, drafts: Drafts, ids: np.ndarray, dearest: float) -> None:
    """Writes the cheapest cut into known words, if it costs less than `dearest`."""
    costs, part_counts, end = drafts.costs, drafts.part_counts, len(word)
    for at in range(end + 1):
        costs[at], part_counts[at] = math.inf if at else 0.0, 0
    for start in range(end):
        if costs[start] < math.inf and part_counts[start] < MAX_PARTS:
            _offer_parts(word, start, lexicon, drafts)
    if _MIN_MEAN_PART * part_counts[end] <= len(word) and costs[end] < dearest:
        for place in range(part_counts[end] - 1, -1, -1):
            ids[place], end = drafts.last_ids[end], drafts.last_starts[end]


@inlined
def _offer_parts(word: np.ndarray, start: int, lexicon: Lexicon, drafts: Drafts) -> None:
    key = EMPTY_KEY
    for end in range(start + 1, min(start + _LONGEST_PART, len(word)) + 1):
        key = extend_key(key, word[end - 1])
        if not is_affix(lexicon, key):
            return
        part, size = id_of(lexicon, key), end - start
        if not part or (size < len(_SHORT_WORD_IDS) and part > _SHORT_WORD_IDS[size]):
            continue
        cost = drafts.costs[start] + cost_of(part)
        if cost < drafts.costs[end]:
            drafts.costs[end], drafts.part_counts[end] = cost, drafts.part_counts[start] + 1
            drafts.last_starts[end], drafts.last_ids[end] = start, part
