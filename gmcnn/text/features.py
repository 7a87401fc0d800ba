"""The memory branch's features, as 32-bit keys: words, word pairs, Chinese characters and their pairs.

They follow from a post's ids alone. What lies inside a word is listed once, in that word's row;
only the pairs that span two words are worked out for each post.
"""

from collections.abc import Sequence

import numpy as np
from numba import uint64

from gmcnn.cache import read_only
from gmcnn.compiled.jit import inlined, kernel
from gmcnn.compiled.lanes import WORD_LANES, load, store
from gmcnn.compiled.perfect_hash import EMPTY_KEY, GOLDEN, extend_key, span_key
from gmcnn.text.characters import is_chinese
from gmcnn.text.encoder import EDGE, RESERVED_WORDS, Encoded
from gmcnn.text.packing import Packed, pack

# A word's row is one cache line: its features, their count, and its first and last Chinese character.
MAX_INNER = 13
INNER_COUNT, FIRST_CHARACTER, LAST_CHARACTER = range(MAX_INNER, WORD_LANES)
MAX_PER_WORD = MAX_INNER + 2
VALUE_BITS = 8  # A feature's TF-IDF value is stored in one byte.

_WORD, WORD_PAIR, _CHARACTER, CHARACTER_PAIR, _STEM = range(1, 6)
_STEM_LENGTH = 5
_RESERVED = len(RESERVED_WORDS)


def word_rows(words: Sequence[str]) -> np.ndarray:
    rows = np.zeros((len(words), WORD_LANES), np.uint32)
    _fill_rows(pack(words), rows)
    return read_only(rows)


def list_features(encoded: Encoded, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every feature's key, repeats included, and the post that it belongs to."""
    post_count = len(encoded.known_words)
    keys = np.empty(
        int(rows[encoded.ids, INNER_COUNT].sum()) + 2 * len(encoded.ids) + post_count + WORD_LANES, np.uint32
    )
    counts = np.empty(post_count, np.int64)
    total = _list_features(encoded, rows, keys, counts)
    return keys[:total], np.repeat(np.arange(post_count), counts)


@inlined
def _feature_key(kind: int, first: int, second: int) -> int:
    return np.uint32(extend_key(extend_key(EMPTY_KEY, first * 8 + kind), second))  # type: ignore[return-value]


@inlined
def inner_features(ids: np.ndarray, rows: np.ndarray, out: np.ndarray) -> int:
    """Copies what each word's row lists into `out`, which needs a row to spare. Returns the count."""
    count = 0
    for word in ids:
        store(out, count, load(rows, word * WORD_LANES))
        count += rows[uint64(word), INNER_COUNT]
    return count


@inlined
def spanning_features(ids: np.ndarray, rows: np.ndarray, out: np.ndarray, count: int) -> int:
    """Appends the keys of the pairs that span two words, and returns the new count."""
    previous, last_character = EDGE, 0
    for word in ids:
        first_character = rows[uint64(word), FIRST_CHARACTER]
        out[uint64(count)] = _feature_key(WORD_PAIR, previous, word)
        out[uint64(count + 1)] = _feature_key(CHARACTER_PAIR, last_character, first_character)
        count += 1 + ((last_character != 0) & (first_character != 0))
        previous, last_character = word, rows[uint64(word), LAST_CHARACTER]
    out[count] = _feature_key(WORD_PAIR, previous, EDGE)
    return count + 1


@kernel
def _list_features(encoded: Encoded, rows: np.ndarray, keys: np.ndarray, counts: np.ndarray) -> int:
    total = 0
    for post in range(len(counts)):
        ids = encoded.ids[encoded.offsets[post] : encoded.offsets[post + 1]]
        counts[post] = spanning_features(ids, rows, keys[total:], inner_features(ids, rows, keys[total:]))
        total += counts[post]
    return total


@kernel
def _fill_rows(words: Packed, rows: np.ndarray) -> None:
    for word in range(len(rows)):
        row, codes = rows[word], words.codes[words.starts[word] : words.ends[word]]
        row[0] = _feature_key(_WORD, word, 0)
        count = 1
        if is_chinese(codes[0]):
            row[FIRST_CHARACTER], row[LAST_CHARACTER] = codes[0], codes[-1]
            for at in range(min(len(codes), MAX_INNER // 2)):
                row[count] = _feature_key(_CHARACTER, codes[at], 0)
                count += 1
                if at:
                    row[count] = _feature_key(CHARACTER_PAIR, codes[at - 1], codes[at])
                    count += 1
        elif word >= _RESERVED and len(codes) >= _STEM_LENGTH - 1:
            row[1] = _feature_key(_STEM, 0, span_key(codes, 0, min(len(codes), _STEM_LENGTH)))
            count += 1
        row[INNER_COUNT] = count


def chunk_of_features(feature_count: int, chunk_count: int) -> np.ndarray:
    """MInput, in its stored order, is cut into chunks of equal size."""
    return np.arange(feature_count) * chunk_count // feature_count


def spread_keys(keys: np.ndarray) -> np.ndarray:
    """Feature keys, widened for a PerfectHash. `spread_key` does the same to one key in a kernel."""
    return keys.astype(np.uint64) * GOLDEN


@inlined
def spread_key(key: int) -> int:
    return uint64(key) * GOLDEN
