"""Folds a post's characters, then blanks whatever is not its author's words.

Every rule looks a bounded distance or consumes what it looks at, so time is linear in the text.
"""

import numpy as np
from numba import uint64

from gmcnn.compiled.jit import inlined
from gmcnn.text.characters import FIRST_CHINESE, LETTER
from gmcnn.text.chrome import CHROME_PHRASES, blank_chrome, blank_title
from gmcnn.text.folding import Folded, blank, fold, phrase_before, phrase_table
from gmcnn.text.links import LINK_PHRASES, blank_bare_link, blank_link
from gmcnn.text.mentions import CHAIN, blank_mention

_PLACEHOLDER = phrase_table("repost")
_TRIGGER_MASK = 0x3FFF


def _trigger_table() -> np.ndarray:
    """Marks the last two characters of every phrase, so that one look-up passes over all other text."""
    table = np.zeros(_TRIGGER_MASK + 1, np.bool_)
    for phrases in (*LINK_PHRASES, *CHROME_PHRASES):
        table[(phrases[:, 1] << 7 ^ phrases[:, 0]) & _TRIGGER_MASK] = True
    return table


_TRIGGERS = _trigger_table()


@inlined
def normalise(raw: np.ndarray, table: np.ndarray, text: Folded) -> int:
    """Writes one post into `text` and returns its length."""
    length = fold(raw, table, text)
    in_chain = False
    at = 0
    while True:
        at = _next_trigger(text.codes, at, length) + 1
        if at > length:
            _blank_placeholder(text, length)
            return length
        code, previous = text.codes[uint64(at - 1)], text.codes[uint64(max(at - 2, 0))]
        if code == ord("@"):
            chain_start = at - phrase_before(text, at, CHAIN)
            if chain_start < at and not in_chain:
                if _blank_placeholder(text, chain_start):
                    blank(text, chain_start, chain_start + 1)
                    return chain_start
                in_chain = True
                blank(text, 0, chain_start)
            blank_mention(text, at, length)
        elif code == ord("/") or code == ord("."):
            blank_link(text, at, length)
        elif previous == ord(".") and code < 128:
            at = blank_bare_link(text, at - 2, length)
        elif _is_icon_before_chinese(previous, code):
            blank_title(text, at - 2, length)
        else:
            blank_chrome(text, at, length)


@inlined
def _next_trigger(codes: np.ndarray, start: int, length: int) -> int:
    """The first position from `start` at which a rule may apply, or `length`."""
    previous = codes[start - 1] if start else np.uint32(0)
    for at in range(start, length):
        code = codes[uint64(at)]
        is_listed = _TRIGGERS[uint64((previous << 7 ^ code) & _TRIGGER_MASK)]
        if is_listed | (code == ord("@")) | (code == ord("·")) | _is_icon_before_chinese(previous, code):
            return at
        previous = code
    return length


@inlined
def _is_icon_before_chinese(previous: int, code: int) -> bool:
    return ((previous == ord("l")) | (previous == ord("o"))) & (code >= FIRST_CHINESE)


@inlined
def _blank_placeholder(text: Folded, end: int) -> bool:
    """Blanks a "Repost" that is the only word before `end`. Returns whether any word is left there."""
    while end > 0 and text.kinds[end - 1] < LETTER:
        end -= 1
    start = end - phrase_before(text, end, _PLACEHOLDER)
    while start > 0 and text.kinds[start - 1] < LETTER:
        start -= 1
    if start == 0 and end > 0:
        blank(text, 0, end)
    return start > 0
