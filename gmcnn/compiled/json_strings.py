"""A JSON string's code points."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from gmcnn.compiled.jit import inlined
from gmcnn.compiled.json_syntax import BACKSLASH, byte_at, code_unit
from gmcnn.compiled.octets import bytes_within, eight_bytes, lowest_bit, widen_block

_ESCAPED = np.arange(256, dtype=np.uint8)
_ESCAPED[list(b"bfnrt")] = list(b"\b\f\n\r\t")


class Marks(NamedTuple):
    """Two ASCII characters that call for more care, unless a space follows or they begin a known spelling."""

    first: int
    second: int
    spellings: np.ndarray  # For each: its bytes as a number, how many they are, and the character they mean.

    @classmethod
    def of(cls, marks: str, meanings: Mapping[str, str]) -> "Marks":
        rows = [(int.from_bytes(key.encode(), "little"), len(key), ord(one)) for key, one in meanings.items()]
        return cls(ord(marks[0]), ord(marks[-1]), np.array(rows, np.int64).reshape(-1, 3))


@inlined
def decode_string(
    json: np.ndarray, at: int, end: int, marks: Marks, codes: np.ndarray, size: int
) -> tuple[int, bool]:
    """Appends what lies between a string's quotes, whose syntax has been checked. It spoils a block more.

    Returns the new size, or 0 for bad UTF-8, and whether a mark is left.
    """
    first, second, spellings = marks
    is_marked = False
    while at < end:
        code = byte_at(json, at)
        if code >= 0x80:
            code, length = _from_utf_8(json, at)
            if not length:
                return 0, False
        elif code == BACKSLASH:
            code, length = _from_escape(json, at)
            is_marked |= (code == first) | (code == second)
        elif (code == first) | (code == second):
            code, length = _from_spelling(json, at, spellings)
            is_marked |= length == 1 and byte_at(json, at + 1) != ord(" ")
        else:
            others = bytes_within(json, at, 0x80, 0xFF) | bytes_within(json, at, BACKSLASH, BACKSLASH)
            others |= bytes_within(json, at, first, first) | bytes_within(json, at, second, second)
            length = min(lowest_bit(others), end - at)
            widen_block(json, at, codes, size)
            at, size = at + length, size + length
            continue
        codes[uint64(size)] = code
        at, size = at + length, size + 1
    return size, is_marked


@inlined
def _from_spelling(json: np.ndarray, at: int, spellings: np.ndarray) -> tuple[int, int]:
    for row in range(len(spellings)):
        if eight_bytes(json, at) & ((1 << 8 * spellings[row, 1]) - 1) == spellings[row, 0]:
            return spellings[row, 2], spellings[row, 1]
    return byte_at(json, at), 1


@inlined
def _from_utf_8(json: np.ndarray, at: int) -> tuple[int, int]:
    """A character beyond ASCII, and its length in bytes. That is 0 where UTF-8 forbids it."""
    word = eight_bytes(json, at)
    two = (word & 0x1F) << 6 | word >> 8 & 0x3F
    three = two << 6 | word >> 16 & 0x3F
    if word & 0xC0C0F0 == 0x8080E0:
        return (three, 3) if three >= 0x800 and three >> 11 != 0xD800 >> 11 else (0, 0)
    if word & 0xC0E0 == 0x80C0:
        return (two, 2) if two >= 0x80 else (0, 0)
    four = (three << 6 | word >> 24 & 0x3F) & 0x1FFFFF
    return (four, 4) if word & 0xC0C0C0F8 == 0x808080F0 and 0x10000 <= four < 0x110000 else (0, 0)


@inlined
def _from_escape(json: np.ndarray, at: int) -> tuple[int, int]:
    if byte_at(json, at + 1) != ord("u"):
        return int64(_ESCAPED[json[uint64(at + 1)]]), 2
    unit = code_unit(json, at)
    if unit >> 10 != 0xD800 >> 10:
        return unit, 6
    return 0x10000 + (unit - 0xD800 << 10) + code_unit(json, at + 6) - 0xDC00, 12
