"""Steps over JSON, checking its syntax and building nothing.

The bytes begin with a zero, and one follows each message. No rule takes a zero, so a step never leaves its
message, and a step that fails returns position 0, where the next one fails too.
"""

import numpy as np
from numba import int64, uint64

from gmcnn.compiled.jit import inlined
from gmcnn.compiled.octets import BLOCK_BYTES, bit_count, bytes_within, eight_bytes, lowest_bit

QUOTE, BACKSLASH, COMMA, COLON, OPEN_OBJECT, CLOSE_OBJECT, OPEN_LIST, CLOSE_LIST = b'"\\,:{}[]'

_TRUE, _NULL, _FALSE = (int.from_bytes(word, "little") for word in (b"true", b"null", b"false"))
_EACH_BYTE = 0x0101010101010101
_TOP_BITS = ~(0x7F * _EACH_BYTE)
_DEEPEST = 1 << 60
_IS_SPACE, _IS_ESCAPE, _IS_HEX = (
    np.isin(np.arange(256), list(members))
    for members in (b" \t\r\n", b'"\\/bfnrt', b"0123456789abcdefABCDEF")
)


@inlined
def byte_at(json: np.ndarray, at: int) -> int:
    return int64(json[uint64(at)])


@inlined
def list_stops(json: np.ndarray, size: int, stops: np.ndarray) -> None:
    """The position of each byte at which a string ends or needs a closer look.

    With these known beforehand, the CPU can start on a member before it has finished the last.
    """
    count = 0
    for at in range(0, size, BLOCK_BYTES):
        bits = (
            bytes_within(json, at, QUOTE, QUOTE)
            | bytes_within(json, at, BACKSLASH, BACKSLASH)
            | bytes_within(json, at, 0, 31)
        )
        listed, count = count, count + bit_count(bits)
        while True:
            for place in range(8):  # Even if there are fewer, which spares wrong guesses of a branch.
                stops[uint64(listed + place)] = at + lowest_bit(bits)
                bits &= bits - 1
            if not bits:
                break
            listed += 8


@inlined
def after_spaces(json: np.ndarray, at: int) -> int:
    while byte_at(json, at) <= 32 and _IS_SPACE[json[uint64(at)]]:
        at += 1
    return at


@inlined
def after_string(
    json: np.ndarray, stops: np.ndarray, at: int, stop: int, may_escape: bool
) -> tuple[int, int]:
    """`stop` counts the stops that have been passed, and is returned with the position."""
    if byte_at(json, at) != QUOTE:
        return 0, stop
    at, stop = at + 1, stop + 1
    while at:
        while stops[uint64(stop)] < at:
            stop += 1
        found = int64(stops[uint64(stop)])
        if byte_at(json, found) == QUOTE:
            return found + 1, stop + 1
        if byte_at(json, found) != BACKSLASH or not may_escape:
            break
        at = found + 2 if _IS_ESCAPE[json[uint64(found + 1)]] else _after_code_point(json, found)
    return 0, stop


@inlined
def _after_code_point(json: np.ndarray, at: int) -> int:
    first = code_unit(json, at)
    if 0xD800 <= first < 0xDC00:
        return at + 12 if 0xDC00 <= code_unit(json, at + 6) < 0xE000 else 0
    return 0 if first < 0 or 0xDC00 <= first < 0xE000 else at + 6


@inlined
def code_unit(json: np.ndarray, at: int) -> int:
    """That of an escape such as \\u00e9, or -1."""
    unit, is_valid = 0, (byte_at(json, at) == BACKSLASH) & (byte_at(json, at + 1) == ord("u"))
    for place in range(2, 6):
        digit = byte_at(json, at + place)
        unit, is_valid = 16 * unit + (digit & 15) + 9 * (digit >> 6), is_valid & _IS_HEX[uint64(digit)]
    return unit if is_valid else -1


@inlined
def _after_digits(json: np.ndarray, start: int) -> int:
    """Eight at a time, so that a number's length costs no wrong guess of a branch."""
    at, digits = start, 8
    while digits == 8:
        values = eight_bytes(json, at) ^ (ord("0") * _EACH_BYTE)
        digits = lowest_bit((values | (values + (0x80 - 10) * _EACH_BYTE)) & _TOP_BITS) >> 3
        at += digits
    return at if at > start else 0


@inlined
def _after_word_or_number(json: np.ndarray, at: int) -> int:
    if byte_at(json, at) > ord("9"):
        word = eight_bytes(json, at)
        is_short, is_long = (
            (word & 0xFFFFFFFF == _TRUE) | (word & 0xFFFFFFFF == _NULL),
            word & 0xFFFFFFFFFF == _FALSE,
        )
        return at + 4 + is_long if is_short | is_long else 0
    if byte_at(json, at) == ord("-"):
        at += 1
    at = at + 1 if byte_at(json, at) == ord("0") else _after_digits(json, at)
    if byte_at(json, at) == ord("."):
        at = _after_digits(json, at + 1)
    if byte_at(json, at) | 32 == ord("e"):
        is_signed = byte_at(json, at + 1) == ord("+") or byte_at(json, at + 1) == ord("-")
        at = _after_digits(json, at + 1 + is_signed)
    return at


@inlined
def after_colon(json: np.ndarray, at: int) -> int:
    """From the end of a key to the start of its value."""
    if byte_at(json, at) != COLON:
        at = after_spaces(json, at)
        if byte_at(json, at) != COLON:
            return 0
    return after_spaces(json, at + 1)


@inlined
def _after_key(json: np.ndarray, stops: np.ndarray, at: int, stop: int) -> tuple[int, int]:
    at, stop = after_string(json, stops, at, stop, True)
    return after_colon(json, at), stop


@inlined
def after_value(json: np.ndarray, stops: np.ndarray, at: int, stop: int) -> tuple[int, int]:
    """It also fails on one that is nested 60 deep."""
    nesting = 1  # Below the leading bit, a 1 for each open object and a 0 for each open list.
    while True:
        first = byte_at(json, at)
        if first == QUOTE:
            at, stop = after_string(json, stops, at, stop, True)
        elif first | 32 != OPEN_OBJECT:  # Nor OPEN_LIST, which differs in that bit.
            at = _after_word_or_number(json, at)
        else:
            at = after_spaces(json, at + 1)
            if byte_at(json, at) != first + 2:  # The closing bracket.
                nesting = 2 * nesting + (first == OPEN_OBJECT)
                if nesting > _DEEPEST:
                    return 0, stop
                if first == OPEN_OBJECT:
                    at, stop = _after_key(json, stops, at, stop)
                continue
            at += 1
        while nesting > 1 and byte_at(json, at) != COMMA:
            at = after_spaces(json, at)
            if byte_at(json, at) == (CLOSE_OBJECT if nesting & 1 else CLOSE_LIST):
                at, nesting = at + 1, nesting >> 1
            elif byte_at(json, at) != COMMA:
                return 0, stop
        if nesting == 1:
            return at, stop
        at = after_spaces(json, at + 1)
        if nesting & 1:
            at, stop = _after_key(json, stops, at, stop)
