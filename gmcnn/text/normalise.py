"""Folds a post's characters, then blanks whatever is not its author's words.

Every rule looks a bounded distance or consumes what it looks at, so time is linear in the text.
"""

from typing import NamedTuple

import numpy as np
from numba import uint64

from gmcnn.compiled.jit import inlined
from gmcnn.text.characters import (
    CAPITAL,
    CODE_MASK,
    DIGIT,
    DROPPED,
    EMOJI,
    HAN,
    JOINER,
    KIND_SHIFT,
    LETTER,
    SPACE,
    TABLE_SIZE,
)
from gmcnn.text.packing import code_points


class Folded(NamedTuple):
    """Normalised characters. A space always follows a post's last one, so rules may look ahead."""

    codes: np.ndarray
    kinds: np.ndarray
    origins: np.ndarray  # Each character's position in the raw text.


def _phrases(*phrases: str) -> np.ndarray:
    """A row a phrase, backwards and zero-padded, for matching from a phrase's last character."""
    width = max(map(len, phrases)) + 1
    return np.stack([code_points(phrase[::-1].ljust(width, "\0")) for phrase in phrases])


_LINK_STARTS = _phrases("https:/", "http:/", "t.cn/", "t.co/", "pic.twitter.com/", "www.")
_PAGE_CHROME = _phrases(
    "展开全文", "收起全文", "...全文", "... 全文", "…全文", "网页链接", "显示地图", "[超话]"
)
_ALBUM = _phrases("[组图共")
_ALBUM_END = _phrases("张] 原图")
_VIDEO = _phrases("的微博视频", "的秒拍视频")
_REPLY = _phrases("回复@", "回复 @", "回覆@")
_RETWEET = _phrases("rt @")
_CHAIN = _phrases("//@", "// @")
_PLACEHOLDERS = _phrases("转发微博", "repost")
_LINK_ENDS = code_points(' ,!"<>[]()')
_COUNTERS = code_points("号个月年日天点次人位岁楼")
_MAX_NAME = 30

_TRIGGER_MASK = 0x3FFF


def _trigger_table() -> np.ndarray:
    """Marks the last two characters of every phrase, so that one look-up passes over all other text."""
    table = np.zeros(_TRIGGER_MASK + 1, np.bool_)
    for phrases in (_LINK_STARTS, _PAGE_CHROME, _ALBUM, _VIDEO):
        table[(phrases[:, 1] << 7 ^ phrases[:, 0]) & _TRIGGER_MASK] = True
    return table


_TRIGGERS = _trigger_table()


@inlined
def normalise(raw: np.ndarray, table: np.ndarray, text: Folded) -> int:
    """Writes one post into `text` and returns its length."""
    length = _fold(raw, table, text)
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
            _blank_chrome(text, at, length)
            continue
        chain_start = at - _phrase_before(text, at, _CHAIN)
        if chain_start < at and not in_chain:
            if _has_own_words(text, chain_start):
                _blank(text, chain_start, chain_start + 1)
                return chain_start
            in_chain = True
            _blank(text, 0, chain_start)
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
def _fold(raw: np.ndarray, table: np.ndarray, text: Folded) -> int:
    length = at = 0
    while at < len(raw):
        origin, code = at, np.int64(raw[uint64(at)])
        at += 1
        if code == ord("\\"):
            code, at = _unescape(raw, origin)
        entry = table[uint64(min(code, TABLE_SIZE - 1))]
        kind = entry >> KIND_SHIFT
        if kind == DROPPED or (kind == JOINER and not (length and text.kinds[length - 1] == EMOJI)):
            continue
        text.codes[uint64(length)] = entry & CODE_MASK
        text.kinds[uint64(length)] = kind
        text.origins[uint64(length)] = origin
        length += 1
    _blank(text, length, length + 1)
    text.origins[length] = len(raw)
    return length


@inlined
def _unescape(raw: np.ndarray, at: int) -> tuple[int, int]:
    r"""Exports that were escaped twice hold a literal \n or \u2019. Returns the code and its end."""
    if at + 1 < len(raw) and raw[at + 1] == ord("n"):
        return ord(" "), at + 2
    if at + 5 >= len(raw) or raw[at + 1] != ord("u"):
        return ord("\\"), at + 1
    code = 0
    for digit in raw[at + 2 : at + 6]:
        if ord("0") <= digit <= ord("9"):
            code = code * 16 + digit - ord("0")
        elif ord("a") <= digit | 0x20 <= ord("f"):
            code = code * 16 + (digit | 0x20) - ord("a") + 10
        else:
            return ord("\\"), at + 1
    return code, at + 6


@inlined
def is_alphanumeric(kind: int) -> bool:
    return LETTER <= kind <= DIGIT


@inlined
def _blank(text: Folded, start: int, end: int) -> None:
    for at in range(start, end):
        text.codes[at] = ord(" ")
        text.kinds[at] = SPACE


@inlined
def _phrase_before(text: Folded, end: int, phrases: np.ndarray) -> int:
    """The length of the first of `phrases` that ends at `end`, or 0."""
    for row in range(len(phrases)):
        matched = 0
        while matched < end and text.codes[end - 1 - matched] == phrases[row, matched]:
            matched += 1
        if phrases[row, matched] == 0:
            return matched
    return 0


@inlined
def _starts_word(text: Folded, at: int) -> bool:
    return at == 0 or not is_alphanumeric(text.kinds[at - 1])


@inlined
def _has_own_words(text: Folded, end: int) -> bool:
    while end > 0 and text.kinds[end - 1] < LETTER:
        end -= 1
    end -= _phrase_before(text, end, _PLACEHOLDERS)
    while end > 0 and text.kinds[end - 1] < LETTER:
        end -= 1
    return end > 0


@inlined
def _blank_link(text: Folded, at: int, length: int) -> None:
    start = at - _phrase_before(text, at, _LINK_STARTS)
    has_scheme = text.codes[start] == ord("h")
    if start == at or not (has_scheme or _starts_word(text, start)) or text.codes[at] == ord("."):
        return
    while at < length and text.codes[at] < 128:
        if _phrase_before(text, min(at + 3, length), _CHAIN) == 3 or _is_among(text.codes[at], _LINK_ENDS):
            break
        at += 1
    _blank(text, start, at)


@inlined
def _is_among(code: int, codes: np.ndarray) -> bool:
    found = False
    for other in codes:
        found |= code == other
    return found


@inlined
def _blank_mention(text: Folded, name: int, length: int) -> None:
    """Blanks the name after an @. A reply, retweet or chain prefix goes whole, with its colon."""
    prefix = max(_phrase_before(text, name, _REPLY), _phrase_before(text, name, _CHAIN))
    if _phrase_before(text, name, _RETWEET) and _starts_word(text, name - 4):
        prefix = 4
    if not prefix and not _starts_word(text, name - 1) and is_alphanumeric(text.kinds[name]):
        return  # An email address.
    end = name
    while end < length and end - name <= _MAX_NAME and _is_in_name(text, end):
        end += 1
    if end - name > _MAX_NAME:
        return  # A sentence, not a name.
    colon = end + (end < length and text.kinds[end] == SPACE)
    if prefix and text.codes[colon] == ord(":"):
        _blank(text, name - prefix, colon + 1)
    else:
        _blank(text, name, end)


@inlined
def _is_in_name(text: Folded, at: int) -> bool:
    code = text.codes[at]
    if code == ord("."):  # As in @name.bsky.social.
        return text.kinds[at + 1] == LETTER
    return LETTER <= text.kinds[at] <= HAN or code == ord("_") or code == ord("-")


@inlined
def _blank_chrome(text: Folded, end: int, length: int) -> None:
    """Blanks what Weibo's pages add to a post, and the letters that their icon font leaves behind."""
    last = text.codes[end - 1]
    start = end - _phrase_before(text, end, _PAGE_CHROME)
    if start < end:
        if last == ord("接") and start > 0 and text.kinds[start - 1] >= LETTER:
            if text.codes[start - 1] != ord("o") or not _starts_word(text, start - 1):
                return  # Part of the author's sentence.
            start -= 1
        if last == ord("文") and ord("c") <= text.codes[end] <= ord("d"):
            end += not is_alphanumeric(text.kinds[end + 1])
        _blank(text, start, end)
    elif _phrase_before(text, end, _ALBUM):
        start = end - 4
        while text.kinds[end] == DIGIT:
            end += 1
        has_original = end + 5 <= length and _phrase_before(text, end + 5, _ALBUM_END)
        _blank(text, start, min(end + (5 if has_original else 2), length))
    elif _phrase_before(text, end, _VIDEO):
        _blank_card(text, end, ord("l"))
    elif last == ord("·"):
        limit = end + _MAX_NAME
        while text.kinds[end] == HAN and end < limit:
            end += 1
        if text.kinds[end] == SPACE:
            _blank_card(text, end, ord("2"))


@inlined
def _blank_card(text: Folded, end: int, icon: int) -> None:
    """Blanks back to the last space, if the card's icon letter follows that space."""
    for start in range(end - 1, max(end - 2 * _MAX_NAME, 0), -1):
        if text.kinds[start - 1] == SPACE:
            is_counted = text.kinds[start + 1] == DIGIT or _is_among(text.codes[start + 1], _COUNTERS)
            is_icon = text.kinds[start] == CAPITAL or (text.kinds[start] == DIGIT and not is_counted)
            if text.codes[start] == icon and is_icon:
                _blank(text, start, end)
            return
