"""Blanks links, with or without a scheme."""

from gmcnn.compiled.jit import inlined
from gmcnn.text.characters import DIGIT, LETTER
from gmcnn.text.folding import (
    Folded,
    blank,
    is_alphanumeric,
    is_among,
    phrase_before,
    phrase_table,
    starts_word,
)
from gmcnn.text.mentions import starts_chain
from gmcnn.text.packing import code_points

_STARTS = phrase_table("https:/", "http:/", "t.cn/", "t.co/", "pic.twitter.com/", "www.")
_ENDS = code_points(' ,!"<>[]()')
# A full stop often lacks its space, so a host with no path needs an ending that is not a word.
_SURE_ENDINGS = phrase_table(".com", ".org", ".net", ".gov", ".edu", ".cn", ".io", ".uk", ".bsky.social")
_ENDINGS_WITH_PATH = phrase_table(".app", ".blog", ".dev", ".info", ".link", ".news", ".social", ".xyz")
_NOT_A_COUNTRY = phrase_table(".he")  # As in "he/she".
_LONGEST_LABEL = 63

LINK_PHRASES = (_STARTS, phrase_table(*(f".{letter}" for letter in "abcdefghijklmnopqrstuvwxyz")))


@inlined
def blank_link(text: Folded, at: int, length: int) -> None:
    """For a scheme, or the start of a well-known link, that ends at `at`."""
    start = at - phrase_before(text, at, _STARTS)
    has_scheme = text.codes[start] == ord("h")
    if start < at and (has_scheme or starts_word(text, start)) and text.codes[at] != ord("."):
        blank(text, start, _link_end(text, at, length))


@inlined
def blank_bare_link(text: Folded, dot: int, length: int) -> int:
    """For a dot that may be inside a host's name. Returns how far the text has been dealt with."""
    start = end = dot
    while start > max(dot - _LONGEST_LABEL, 0) and _is_in_label(text, start - 1):
        start -= 1
    if start == dot:
        return dot + 2
    while _is_in_label(text, end) or (text.codes[end] == ord(".") and _is_in_label(text, end + 1)):
        end += 1
    if text.codes[end] != ord("/"):
        if phrase_before(text, end, _SURE_ENDINGS):
            blank(text, start, end)
        return end
    known = end + 1 - phrase_before(text, end + 1, _STARTS)
    if known <= end:  # It may be joined to the author's last word.
        start = known if text.codes[known] == ord("p") or starts_word(text, known) else start
    elif not _ends_host(text, end) and not _has_path(text, end, length):
        return end
    end = _link_end(text, end, length)
    blank(text, start, end)
    return end


@inlined
def _is_in_label(text: Folded, at: int) -> bool:
    return text.codes[at] < 128 and (is_alphanumeric(text.kinds[at]) or text.codes[at] == ord("-"))


@inlined
def _ends_host(text: Folded, end: int) -> bool:
    is_country = text.codes[end - 3] == ord(".") and text.kinds[end - 2] == text.kinds[end - 1] == LETTER
    return (is_country and not phrase_before(text, end, _NOT_A_COUNTRY)) or bool(
        phrase_before(text, end, _SURE_ENDINGS) or phrase_before(text, end, _ENDINGS_WITH_PATH)
    )


@inlined
def _has_path(text: Folded, slash: int, length: int) -> bool:
    """Whether what follows is more than the second word of a pair such as "and/or"."""
    at = slash + 1
    while at < min(length, slash + _LONGEST_LABEL) and is_alphanumeric(text.kinds[at]):
        at += 1
    has_more = text.codes[at] == ord("/") or text.codes[at] == ord("-") or text.codes[at] == ord("_")
    return text.kinds[slash - 1] == LETTER and at > slash + 1 and (has_more or text.kinds[at - 1] == DIGIT)


@inlined
def _link_end(text: Folded, at: int, length: int) -> int:
    while at < length and text.codes[at] < 128:
        if starts_chain(text, at, length) or is_among(text.codes[at], _ENDS):
            break
        at += 1
    return at + (text.codes[at] == ord("…"))
