"""Maps a word that the vocabulary lacks to ids that it has: by a shorter spelling, a lemma, or a split."""

import importlib.metadata
import math
from functools import cache
from typing import NamedTuple

import numpy as np

from gmcnn.cache import Arrays, cached_arrays
from gmcnn.compiled.jit import inlined
from gmcnn.compiled.perfect_hash import EMPTY_KEY, PerfectHash, extend_key, find, span_key
from gmcnn.text.packing import pack

MAX_PARTS = 6
LONGEST_RESOLVED = 48
STOP_WORD_FLAG = 1 << 30  # Added to a stop word's id in the vocabulary's table.

_NO_ID = 1 << 31
_MAX_STRETCHES = 3
_SHORTEST_PLURAL = 5
_LONGEST_PART = 16
_SHORT_WORD_IDS = (0, 60, 400, 6000)  # By length: a short part must be this common to be believed.
_MIN_MEAN_PART = 2.5


class Lexicon(NamedTuple):
    vocabulary: PerfectHash  # Ids count up from the commonest word.
    inflections: PerfectHash  # To places in `lemma_keys`.
    lemma_keys: np.ndarray


class Drafts(NamedTuple):
    """Working space. The last four describe the best split that ends at each position."""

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
        return cls(*(np.empty(size, kind) for kind in kinds))


def lemmatiser_version() -> str:
    return importlib.metadata.version("simplemma")


@cache
def load_lemmas() -> tuple[PerfectHash, np.ndarray]:
    arrays = cached_arrays(f"lemmas-{lemmatiser_version()}", _compile_lemmas)
    return PerfectHash.from_arrays(arrays), arrays["lemma_keys"]


def _compile_lemmas() -> Arrays:
    from simplemma.strategies import DefaultDictionaryFactory

    lemmas = DefaultDictionaryFactory().get_dictionary("en")
    # A form in lower case comes first, and so wins over a name that is spelled the same.
    forms = sorted(filter(str.isalpha, lemmas), key=str.islower, reverse=True)
    form_keys = pack([form.lower() for form in forms]).keys()
    lemma_keys = pack([lemmas[form].lower() for form in forms]).keys()
    lemma_keys, places = np.unique(lemma_keys, return_inverse=True)
    inflections = PerfectHash.build(form_keys, places + 1)
    return {**inflections._asdict(), "lemma_keys": np.insert(lemma_keys, 0, EMPTY_KEY)}


@inlined
def respell(word: np.ndarray, lexicon: Lexicon, drafts: Drafts, ids: np.ndarray) -> None:
    """Writes up to MAX_PARTS ids for the word's code points, and zeros after them."""
    for place in range(MAX_PARTS):
        ids[place] = 0
    plain = drafts.plain[: _without_apostrophes(word, drafts.plain)]
    commonest, lemma, choice, choice_count = _NO_ID, 0, 0, 1
    while choice < choice_count:
        length, choice_count = _unstretch(plain, choice, drafts.spelling)
        commonest = min(commonest, _id_of(lexicon, span_key(drafts.spelling, 0, length)) or _NO_ID)
        lemma = lemma or _lemma_id(drafts.spelling[:length], lexicon)
        choice += 1
    ids[0] = commonest if commonest < _NO_ID else lemma
    for choice in range(choice_count):
        if not ids[0]:
            _split(drafts.spelling[: _unstretch(plain, choice, drafts.spelling)[0]], lexicon, drafts, ids)


@inlined
def _id_of(lexicon: Lexicon, key: int) -> int:
    return find(lexicon.vocabulary, key) % STOP_WORD_FLAG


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
        return _id_of(lexicon, lexicon.lemma_keys[place])
    if len(word) >= _SHORTEST_PLURAL and word[-1] == ord("s"):  # A plural that the dictionary lacks.
        return _id_of(lexicon, span_key(word, 0, len(word) - 1))
    return 0


@inlined
def _split(word: np.ndarray, lexicon: Lexicon, drafts: Drafts, ids: np.ndarray) -> None:
    """The cheapest cut into known words. By Zipf's law, the log of a word's rank is its cost."""
    costs, part_counts, end = drafts.costs, drafts.part_counts, len(word)
    for at in range(end + 1):
        costs[at], part_counts[at] = math.inf if at else 0.0, 0
    for start in range(end):
        if costs[start] < math.inf and part_counts[start] < MAX_PARTS:
            _offer_parts(word, start, lexicon, drafts)
    if _MIN_MEAN_PART * part_counts[end] <= len(word):
        for place in range(part_counts[end] - 1, -1, -1):
            ids[place], end = drafts.last_ids[end], drafts.last_starts[end]


@inlined
def _offer_parts(word: np.ndarray, start: int, lexicon: Lexicon, drafts: Drafts) -> None:
    key = EMPTY_KEY
    for end in range(start + 1, min(start + _LONGEST_PART, len(word)) + 1):
        key = extend_key(key, word[end - 1])
        part, size = _id_of(lexicon, key), end - start
        if not part or (size < len(_SHORT_WORD_IDS) and part > _SHORT_WORD_IDS[size]):
            continue
        cost = drafts.costs[start] + math.log(10 * part)
        if cost < drafts.costs[end]:
            drafts.costs[end], drafts.part_counts[end] = cost, drafts.part_counts[start] + 1
            drafts.last_starts[end], drafts.last_ids[end] = start, part
