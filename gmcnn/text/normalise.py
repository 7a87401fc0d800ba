"""Folds a post's characters, then blanks whatever is not its author's words.

Every rule looks a bounded distance or consumes what it looks at, so time is linear in the text.
"""

import numpy as np
from numba import uint64

from gmcnn.compiled.jit import inlined
from gmcnn.text.characters import HAN, LETTER, SPACE
from gmcnn.text.chrome import CHROME_PHRASES, blank_chrome
from gmcnn.text.folding import (
    MAX_NAME,
    Folded,
    blank,
    fold,
    is_alphanumeric,
    is_among,
    phrase_before,
    phrase_table,
    starts_word,
)
from gmcnn.text.packing import code_points

_LINK_STARTS = phrase_table("https:/", "http:/", "t.cn/", "t.co/", "pic.twitter.com/", "www.")
_REPLY = phrase_table("回复@", "回复 @", "回覆@")
_RETWEET = phrase_table("rt @")
_CHAIN = phrase_table("//@", "// @")
_PLACEHOLDERS = phrase_table("转发微博", "repost")
_LINK_ENDS = code_points(' ,!"<>[]()')
_TRIGGER_MASK = 0x3FFF


def _trigger_table() -> np.ndarray:
    """Marks the last two characters of every phrase, so that one look-up passes over all other text."""
    table = np.zeros(_TRIGGER_MASK + 1, np.bool_)
    for phrases in (_LINK_STARTS, *CHROME_PHRASES):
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
            return length
        code = text.codes[uint64(at - 1)]
        if code == ord("/") or code == ord("."):
            _blank_link(text, at, length)
            continue
        if code != ord("@"):
            blank_chrome(text, at, length)
            continue
        chain_start = at - phrase_before(text, at, _CHAIN)
        if chain_start < at and not in_chain:
            if _has_own_words(text, chain_start):
                blank(text, chain_start, chain_start + 1)
                return chain_start
            in_chain = True
            blank(text, 0, chain_start)
        _blank_mention(text, at, length)


@inlined
def _next_trigger(codes: np.ndarray, start: int, length: int) -> int:
    """The first position from `start` at which a rule may apply, or `length`."""
    previous = codes[start - 1] if start else np.uint32(0)
    for at in range(start, length):
        code = codes[uint64(at)]
        if _TRIGGERS[uint64((previous << 7 ^ code) & _TRIGGER_MASK)] or code == ord("@") or code == ord("·"):
            return at
        previous = code
    return length


@inlined
def _has_own_words(text: Folded, end: int) -> bool:
    while end > 0 and text.kinds[end - 1] < LETTER:
        end -= 1
    end -= phrase_before(text, end, _PLACEHOLDERS)
    while end > 0 and text.kinds[end - 1] < LETTER:
        end -= 1
    return end > 0


@inlined
def _blank_link(text: Folded, at: int, length: int) -> None:
    start = at - phrase_before(text, at, _LINK_STARTS)
    has_scheme = text.codes[start] == ord("h")
    if start == at or not (has_scheme or starts_word(text, start)) or text.codes[at] == ord("."):
        return
    while at < length and text.codes[at] < 128:
        if _starts_chain(text, at, length) or is_among(text.codes[at], _LINK_ENDS):
            break
        at += 1
    blank(text, start, at)


@inlined
def _starts_chain(text: Folded, at: int, length: int) -> bool:
    size = 4 if at + 2 < length and text.kinds[at + 2] == SPACE else 3
    return phrase_before(text, min(at + size, length), _CHAIN) == size


@inlined
def _blank_mention(text: Folded, name: int, length: int) -> None:
    """Blanks the name after an @. A reply, retweet or chain prefix goes whole, with its colon."""
    prefix = max(phrase_before(text, name, _REPLY), phrase_before(text, name, _CHAIN))
    if phrase_before(text, name, _RETWEET) and starts_word(text, name - 4):
        prefix = 4
    if not prefix and not starts_word(text, name - 1) and is_alphanumeric(text.kinds[name]):
        return  # An email address.
    end = name
    while end < length and end - name <= MAX_NAME and _is_in_name(text, end):
        end += 1
    if end - name > MAX_NAME:
        return  # A sentence, not a name.
    colon = end + (end < length and text.kinds[end] == SPACE)
    if prefix and text.codes[colon] == ord(":"):
        blank(text, name - prefix, colon + 1)
    else:
        blank(text, name, end)


@inlined
def _is_in_name(text: Folded, at: int) -> bool:
    code = text.codes[at]
    if code == ord("."):  # As in @name.bsky.social.
        return text.kinds[at + 1] == LETTER
    return LETTER <= text.kinds[at] <= HAN or code == ord("_") or code == ord("-")
