"""A post's characters in their plain forms, and the helpers that rules use on them."""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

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
from gmcnn.text.packing import code_points

MAX_NAME = 30

# Those that Twitter and Weibo write, which files of posts often still hold.
_ENTITIES = np.stack([code_points(name.ljust(6)) for name in ("amp;", "lt;", "gt;", "quot;", "#39;")])
_ENTITY_CODES = code_points("&<>\"'")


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
        if code == ord("\\"):
            code, at = _unescape(raw, origin)
        elif code == ord("&"):
            code, at = _entity(raw, origin)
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
def _unescape(raw: np.ndarray, at: int) -> tuple[int, int]:
    r"""Exports that were escaped twice hold a literal \n or \u2019. Returns the code and its end."""
    if at + 1 < len(raw) and raw[at + 1] == ord("n"):
        return ord(" "), at + 2
    code = _escaped_code(raw, at)
    if code < 0:
        return ord("\\"), at + 1
    second_half = _escaped_code(raw, at + 6) - 0xDC00
    if 0xD800 <= code < 0xDC00 and 0 <= second_half < 0x400:
        return 0x10000 + (code - 0xD800) * 0x400 + second_half, at + 12
    return code, at + 6


@inlined
def _escaped_code(raw: np.ndarray, at: int) -> int:
    r"""The value of the \uXXXX at this position, or -1."""
    if at + 5 >= len(raw) or raw[at] != ord("\\") or raw[at + 1] != ord("u"):
        return -1
    code = 0
    for digit in raw[at + 2 : at + 6]:
        if ord("0") <= digit <= ord("9"):
            code = code * 16 + digit - ord("0")
        elif ord("a") <= digit | 0x20 <= ord("f"):
            code = code * 16 + (digit | 0x20) - ord("a") + 10
        else:
            return -1
    return code


@inlined
def _entity(raw: np.ndarray, at: int) -> tuple[int, int]:
    """The code that the & at this position begins, and its end."""
    for row in range(len(_ENTITIES)):
        for size in range(1, min(_ENTITIES.shape[1], len(raw) - at)):
            if raw[at + size] != _ENTITIES[row, size - 1]:
                break
            if raw[at + size] == ord(";"):
                return int64(_ENTITY_CODES[row]), at + size + 1
    return ord("&"), at + 1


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
