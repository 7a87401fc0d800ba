"""Finds listed terms in normalised posts, with one Aho-Corasick pass over a whole batch."""

from collections.abc import Sequence
from operator import itemgetter

import numpy as np
from ahocorasick_rs import BytesAhoCorasick
from numba import int64, uint64

from gmcnn.compiled.jit import inlined, kernel
from gmcnn.text.characters import HAN, JOINER, SPACE
from gmcnn.text.folding import is_alphanumeric
from gmcnn.text.tokenise import Tokens

_OPEN, _CLOSE, _NEXT_POST = 1, 2, 3  # Normalised text has no control characters.
_MOST_BYTES_A_CHARACTER = 5


def spellings(tokens: Tokens) -> list[bytes]:
    """Each post as it is searched. A term is spelled the same way, so its words match only whole ones."""
    spelled, ends = _spelled(tokens)
    return [spelled[start : end - 1].tobytes() for start, end in zip([0, *ends], ends, strict=False)]


class TermFinder:
    def __init__(self, terms: Sequence[bytes]) -> None:
        self._automaton = BytesAhoCorasick(terms)

    def find(self, tokens: Tokens) -> tuple[np.ndarray, np.ndarray]:
        """The post and the term of each match, in the order of the text."""
        spelled, ends = _spelled(tokens)
        matches = self._automaton.find_matches_as_indexes(spelled.data, overlapping=True)
        terms, starts = (np.fromiter(map(itemgetter(part), matches), np.int64) for part in (0, 1))
        return np.searchsorted(ends, starts, side="right"), terms


def _spelled(tokens: Tokens) -> tuple[np.ndarray, np.ndarray]:
    spelled = np.empty(_MOST_BYTES_A_CHARACTER * len(tokens.text.codes), np.uint8)
    ends = np.empty(len(tokens.offsets) - 1, np.int64)
    return spelled[: _spell(tokens, spelled, ends)], ends


@kernel
def _spell(tokens: Tokens, spelled: np.ndarray, ends: np.ndarray) -> int:
    """Puts marks around each word, and drops spaces except between two Chinese characters."""
    codes, kinds, size = tokens.text.codes, tokens.text.kinds, 0
    for post in range(len(ends)):
        first, last = tokens.offsets[post], tokens.offsets[post + 1] - 1
        in_word, after_chinese = False, False
        start, end = (int64(tokens.starts[first]), int64(tokens.ends[last])) if last >= first else (0, 0)
        for position in range(start, end):
            code, kind = codes[uint64(position)], kinds[uint64(position)]
            is_letter = is_alphanumeric(kind) and _is_written_with_spaces(code)
            spelled[uint64(size)] = _OPEN if is_letter else _CLOSE
            size += is_letter != in_word
            in_word = is_letter
            if kind == HAN and after_chinese and kinds[uint64(position - 1)] == SPACE:
                size = _append(spelled, size, ord(" "))
            if kind > JOINER:
                size, after_chinese = _append(spelled, size, code), kind == HAN
        spelled[size] = _CLOSE
        size = ends[post] = _append(spelled, size + in_word, _NEXT_POST)
    return size


@inlined
def _is_written_with_spaces(code: int) -> bool:
    return code < 0x0E00 or 0x1E00 <= code < 0x2000  # Thai comes next. The second range is Latin and Greek.


@inlined
def _append(spelled: np.ndarray, size: int, code: int) -> int:
    """In one byte or three. Only a character's first is under 0x80 or over 0xBF, so no match splits one."""
    if code < 0x80:
        spelled[uint64(size)] = code
        return size + 1
    spelled[uint64(size)] = 0xC0 | code >> 12
    spelled[uint64(size + 1)] = 0x80 | code >> 6 & 0x3F
    spelled[uint64(size + 2)] = 0x80 | code & 0x3F
    return size + 3
