"""Chinese word boundaries: jieba's dictionary and its most probable path, as `jieba.cut(HMM=False)`."""

import hashlib
import importlib.util
import math
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numba import uint64

from gmcnn.cache import Arrays, cached_arrays
from gmcnn.compiled.jit import inlined
from gmcnn.compiled.perfect_hash import EMPTY_KEY, PerfectHash, collect, extend_key, find_keys, request
from gmcnn.errors import UserError
from gmcnn.text.characters import CHINESE, HAN
from gmcnn.text.folding import Folded
from gmcnn.text.packing import MAX_CHARACTERS, pack

GROUP_CHARACTERS = 600  # The lattice has room for this many, and then a whole post.

_CHARACTER_CODES = 0xA000  # The dictionary has none beyond.
_LONGEST_WORD = 16
_USUAL_LONGEST = 4  # Words up to this long are weighed without a branch.
_CONTINUES = 1 << 16  # Set on an entry that begins a longer word; the bits below index its weight.


class Dictionary(NamedTuple):
    prefixes: PerfectHash
    characters: np.ndarray  # The entries of one character, by its code, which need no hashing.
    weights: np.ndarray  # Log probabilities: first that of no word, last that of an unlisted character.


class Lattice(NamedTuple):
    """Working space: the words that could start at each position, and the best of them."""

    keys: np.ndarray
    weight_ids: np.ndarray
    longest: np.ndarray
    open_positions: np.ndarray
    slots: np.ndarray
    route: np.ndarray
    word_lengths: np.ndarray

    @classmethod
    def allocate(cls) -> "Lattice":
        size = GROUP_CHARACTERS + MAX_CHARACTERS + _LONGEST_WORD + 1
        return cls(
            np.empty((_LONGEST_WORD + 1, size), np.uint64),
            np.empty((size, _LONGEST_WORD + 1), np.uint16),
            np.empty(size, np.uint8),
            np.empty(size, np.uint32),
            np.empty(size, np.uint32),
            np.zeros(size, np.float64),
            np.empty(size, np.uint8),
        )


def _dictionary_file() -> Path:
    # Found without importing jieba, which is slow to load and warns on newer Pythons.
    spec = importlib.util.find_spec("jieba")
    if spec is None or spec.origin is None:
        raise UserError("jieba's dictionary is missing. Run: pip install jieba==0.42.1")
    return Path(spec.origin).with_name("dict.txt")


@cache
def dictionary_digest() -> str:
    return hashlib.sha256(_dictionary_file().read_bytes()).hexdigest()


@cache
def load_dictionary() -> Dictionary:
    arrays = cached_arrays(f"dictionary-{dictionary_digest()[:16]}", _compile_dictionary)
    return Dictionary(PerfectHash.from_arrays(arrays), arrays["characters"], arrays["weights"])


def _compile_dictionary() -> Arrays:
    words, counts, total = [], [], 0
    with _dictionary_file().open(encoding="utf-8") as lines:
        for word, count, _part_of_speech in map(str.split, lines):
            total += int(count)
            if CHINESE.fullmatch(word):
                words.append(word)
                counts.append(int(count))
    distinct_counts, count_ids = np.unique(counts, return_inverse=True)
    weights = [-math.inf, *(math.log(count) - math.log(total) for count in [*distinct_counts, 1])]

    packed = pack(words)
    keys, entries = [packed.keys()], [count_ids + 1]
    for length in range(1, _LONGEST_WORD):
        longer = packed.select(packed.ends - packed.starts > length)
        keys.append(np.unique(longer._replace(ends=longer.starts + length).keys()))
        entries.append(np.full(len(keys[-1]), _CONTINUES))
    prefixes, prefix_ids = np.unique(np.concatenate(keys), return_inverse=True)
    merged = np.zeros(len(prefixes), np.int64)
    np.bitwise_or.at(merged, prefix_ids, np.concatenate(entries))
    places = find_keys(prefixes, pack(list(map(chr, range(_CHARACTER_CODES)))).keys())
    return {
        **PerfectHash.build(prefixes, merged)._asdict(),
        "characters": np.where(places >= 0, merged[places], 0).astype(np.uint32),
        "weights": np.array(weights),
    }


@inlined
def segment(text: Folded, length: int, dictionary: Dictionary, lattice: Lattice) -> None:
    """Sets `lattice.word_lengths` at each Chinese character, and `lattice.keys[length, position]`."""
    chinese = 0
    for at in range(length):
        chinese += text.kinds[at] == HAN
    if not chinese:
        return
    open_count = 0
    for at in range(length):
        lattice.open_positions[uint64(open_count)] = at
        open_count += text.kinds[at] == HAN
    _match_words(text, open_count, dictionary, lattice)
    _choose_route(text, length, dictionary, lattice)


@inlined
def _match_words(text: Folded, open_count: int, dictionary: Dictionary, lattice: Lattice) -> None:
    open_count = _match_characters(text, open_count, dictionary, lattice)
    # All positions grow by one character a round, so the cache misses of a round overlap.
    for size in range(2, _LONGEST_WORD + 1):
        for index in range(open_count):
            at = lattice.open_positions[index]
            key = extend_key(lattice.keys[size - 1, at], text.codes[uint64(at + size - 1)])
            lattice.keys[size, at] = key
            lattice.slots[index] = request(dictionary.prefixes, key)
        still_open = 0
        for index in range(open_count):
            at = lattice.open_positions[index]
            entry = collect(dictionary.prefixes, lattice.keys[size, at], lattice.slots[index])
            lattice.weight_ids[at, size] = entry & (_CONTINUES - 1)
            lattice.longest[at] = size
            lattice.open_positions[uint64(still_open)] = at
            still_open += entry >= _CONTINUES
        open_count = still_open
        if open_count == 0:
            break


@inlined
def _match_characters(text: Folded, open_count: int, dictionary: Dictionary, lattice: Lattice) -> int:
    """Leaves open the positions where a longer word may start, and returns their count."""
    still_open = 0
    for index in range(open_count):
        at = lattice.open_positions[index]
        entry = dictionary.characters[uint64(min(text.codes[at], _CHARACTER_CODES - 1))]
        lattice.keys[1, at] = extend_key(EMPTY_KEY, text.codes[at])
        lattice.weight_ids[at, 1] = entry & (_CONTINUES - 1)
        for size in range(2, _USUAL_LONGEST + 1):
            lattice.weight_ids[at, size] = 0
        lattice.longest[at] = 1
        lattice.open_positions[uint64(still_open)] = at
        still_open += entry >= _CONTINUES
    return still_open


@inlined
def _choose_route(text: Folded, length: int, dictionary: Dictionary, lattice: Lattice) -> None:
    route, weights = lattice.route, dictionary.weights
    route[length] = 0.0
    for position in range(length - 1, -1, -1):
        at = uint64(position)
        if text.kinds[at] != HAN:
            route[at] = 0.0  # Each run sums from zero, so that rounding settles ties as in jieba.
            continue
        best, best_size = -math.inf, 1
        for size in range(1, _USUAL_LONGEST + 1):
            score = weights[lattice.weight_ids[at, size]] + route[uint64(position + size)]
            best_size = size if score >= best else best_size
            best = max(score, best)
        for size in range(_USUAL_LONGEST + 1, lattice.longest[at] + 1):
            score = weights[lattice.weight_ids[at, size]] + route[position + size]
            if score >= best:
                best, best_size = score, size
        if best == -math.inf:
            best, best_size = weights[-1] + route[position + 1], 1
        route[at] = best
        lattice.word_lengths[at] = best_size
