r"""Characters that a platform or an export wrote as &amp;, &#8217; or \u2019."""

import html
from html.entities import name2codepoint

import numpy as np
from numba import int64

from gmcnn.compiled.jit import inlined

_LONGEST_ENTITY = 8  # Between the & and the semicolon.
_NAMED = {**name2codepoint, "apos": ord("'")}
_NAMES = np.array([int.from_bytes(name.encode()) for name in _NAMED], np.int64)
_NAMED_CODES = np.array(list(_NAMED.values()), np.int64)
# HTML reads the numbers from 128 to 159 as Windows-1252.
_LOW_CODES = np.array([ord(html.unescape(f"&#{code};") or " ") for code in range(160)], np.int64)


@inlined
def unescape(raw: np.ndarray, at: int) -> tuple[int, int]:
    """The code point that is written at this position, and where it ends."""
    code, end = _code_unit(raw, at)
    if 0xD800 <= code < 0xDC00 and end < len(raw):
        second_half, second_end = _code_unit(raw, end)
        if 0xDC00 <= second_half < 0xE000:
            return 0x10000 + (code - 0xD800) * 0x400 + second_half - 0xDC00, second_end
    return code, end


@inlined
def _code_unit(raw: np.ndarray, at: int) -> tuple[int, int]:
    code, at = int64(raw[at]), at + 1
    if code == ord("\\") and at < len(raw):
        if raw[at] == ord("n"):
            return ord(" "), at + 1
        if raw[at] == ord("u") and at + 5 <= len(raw):
            escaped = _number(raw, at + 1, at + 5, 16)
            if escaped >= 0:
                code, at = escaped, at + 5
    while code == ord("&"):  # Text that was escaped twice has &amp;amp;.
        code, end = _entity(raw, at)
        if code < 0:
            return ord("&"), at
        at = end
    return code, at


@inlined
def _entity(raw: np.ndarray, start: int) -> tuple[int, int]:
    """The code of the entity whose name starts here, or -1, and its end."""
    name, end = 0, start
    while (
        end < min(len(raw), start + _LONGEST_ENTITY) and ord("#") <= raw[end] < 128 and raw[end] != ord(";")
    ):
        name, end = name << 8 | int64(raw[end]), end + 1
    if end == len(raw) or raw[end] != ord(";"):
        return -1, end
    if raw[start] == ord("#"):
        if raw[start + 1] == ord("x") or raw[start + 1] == ord("X"):
            code = _number(raw, start + 2, end, 16)
        else:
            code = _number(raw, start + 1, end, 10)
        if 0 <= code < len(_LOW_CODES):
            code = _LOW_CODES[code]
        return code, end + 1
    for row in range(len(_NAMES)):
        if _NAMES[row] == name:
            return _NAMED_CODES[row], end + 1
    return -1, end


@inlined
def _number(raw: np.ndarray, start: int, end: int, base: int) -> int:
    """The value of these digits, or -1."""
    value = 0 if end > start else -1
    for at in range(start, end):
        code = int64(raw[at])
        if ord("0") <= code <= ord("9"):
            value = value * base + code - ord("0")
        elif base == 16 and ord("a") <= code | 0x20 <= ord("f"):
            value = value * base + (code | 0x20) - ord("a") + 10
        else:
            return -1
    return value
