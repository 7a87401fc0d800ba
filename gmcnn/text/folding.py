"""A post's characters in their plain forms, and the helpers that rules use on them."""

from typing import NamedTuple

import numpy as np
from numba import uint64

from gmcnn.compiled.jit import inlined
from gmcnn.text.characters import (
    CODE_MASK,
    DIGIT,
    DROPPED,
    EMOJI,
    JOINER,
    KIND_SHIFT,
    LETTER,
    SPACE,
    TABLE_SIZE,
)
from gmcnn.text.escapes import unescape
from gmcnn.text.packing import code_points

MAX_NAME = 30


class Folded(NamedTuple):
    """Normalised characters. A space always follows a post's last one, so rules may look ahead."""

    codes: np.ndarray
    kinds: np.ndarray
    origins: np.ndarray  # Each character's position in the raw text.


def phrase_table(*phrases: str) -> np.ndarray:
    """A row a phrase, backwards and zero-padded, for matching from a phrase's last character."""
    width = max(map(len, phrases)) + 1
    return np.stack([code_points(phrase[::-1].ljust(width, "\0")) for phrase in phrases])


@inlined
def fold(raw: np.ndarray, table: np.ndarray, text: Folded) -> int:
    length = at = 0
    while at < len(raw):
        origin, code = at, np.int64(raw[uint64(at)])
        at += 1
        if code == ord("\\") or code == ord("&"):
            code, at = unescape(raw, origin)
        entry = table[uint64(min(code, TABLE_SIZE - 1))]
        kind = entry >> KIND_SHIFT
        if kind == DROPPED or (kind == JOINER and not (length and text.kinds[length - 1] == EMOJI)):
            continue
        text.codes[uint64(length)] = entry & CODE_MASK
        text.kinds[uint64(length)] = kind
        text.origins[uint64(length)] = origin
        length += 1
    blank(text, length, length + 1)
    text.origins[length] = len(raw)
    return length


@inlined
def is_alphanumeric(kind: int) -> bool:
    return LETTER <= kind <= DIGIT


@inlined
def blank(text: Folded, start: int, end: int) -> None:
    for at in range(start, end):
        text.codes[at] = ord(" ")
        text.kinds[at] = SPACE


@inlined
def phrase_before(text: Folded, end: int, phrases: np.ndarray) -> int:
    """The length of the first of `phrases` that ends at `end`, or 0."""
    for row in range(len(phrases)):
        matched = 0
        while matched < end and text.codes[end - 1 - matched] == phrases[row, matched]:
            matched += 1
        if phrases[row, matched] == 0:
            return matched
    return 0


@inlined
def starts_word(text: Folded, at: int) -> bool:
    return at == 0 or not is_alphanumeric(text.kinds[at - 1])


@inlined
def is_among(code: int, codes: np.ndarray) -> bool:
    found = False
    for other in codes:
        found |= code == other
    return found
