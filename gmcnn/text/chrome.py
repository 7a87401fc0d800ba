"""Blanks what Weibo's pages add to a post, and the letters that their icon font leaves behind."""

from gmcnn.compiled.jit import inlined
from gmcnn.text.characters import CAPITAL, DIGIT, HAN, LETTER, SPACE
from gmcnn.text.folding import (
    MAX_NAME,
    Folded,
    blank,
    is_alphanumeric,
    is_among,
    phrase_before,
    phrase_table,
    starts_word,
)
from gmcnn.text.packing import code_points

_PAGE_CHROME = phrase_table(
    "展开全文", "收起全文", "...全文", "... 全文", "…全文", "网页链接", "显示地图", "[超话]"
)
_ALBUM = phrase_table("[组图共")
_ALBUM_END = phrase_table("张] 原图")
_VIDEO = phrase_table("的微博视频", "的秒拍视频")
_COUNTERS = code_points("号个月年日天点次人位岁楼")

CHROME_PHRASES = (_PAGE_CHROME, _ALBUM, _VIDEO)


@inlined
def blank_chrome(text: Folded, end: int, length: int) -> None:
    """For one of CHROME_PHRASES, or a place's middle dot, that ends at `end`."""
    last = text.codes[end - 1]
    start = end - phrase_before(text, end, _PAGE_CHROME)
    if start < end:
        if last == ord("接") and start > 0 and text.kinds[start - 1] >= LETTER:
            if text.codes[start - 1] != ord("o") or not starts_word(text, start - 1):
                return  # Part of the author's sentence.
            start -= 1
        if last == ord("文") and ord("c") <= text.codes[end] <= ord("d"):
            end += not is_alphanumeric(text.kinds[end + 1])
        blank(text, start, end)
    elif phrase_before(text, end, _ALBUM):
        start = end - 4
        while text.kinds[end] == DIGIT:
            end += 1
        has_original = end + 5 <= length and phrase_before(text, end + 5, _ALBUM_END)
        blank(text, start, min(end + (5 if has_original else 2), length))
    elif phrase_before(text, end, _VIDEO):
        _blank_card(text, end, ord("l"))
    elif last == ord("·"):
        limit = end + MAX_NAME
        while text.kinds[end] == HAN and end < limit:
            end += 1
        if text.kinds[end] == SPACE:
            _blank_card(text, end, ord("2"))


@inlined
def _blank_card(text: Folded, end: int, icon: int) -> None:
    """Blanks back to the last space, if the card's icon letter follows that space."""
    for start in range(end - 1, max(end - 2 * MAX_NAME, -1), -1):
        if start == 0 or text.kinds[start - 1] == SPACE:
            is_counted = text.kinds[start + 1] == DIGIT or is_among(text.codes[start + 1], _COUNTERS)
            is_icon = text.kinds[start] == CAPITAL or (text.kinds[start] == DIGIT and not is_counted)
            if text.codes[start] == icon and is_icon:
                blank(text, start, end)
            return
