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
from gmcnn.text.mentions import PRONOUNS, first_sentence_sign, is_in_name
from gmcnn.text.packing import code_points

_PAGE_CHROME = phrase_table(
    "展开全文", "收起全文", "...全文", "... 全文", "…全文", "网页链接", "显示地图", "[超话]"
)
_ALBUM = phrase_table("[组图共")
_ALBUM_END = phrase_table("张] 原图")
_VIDEO = phrase_table("的微博视频", "的秒拍视频", "的酷燃视频", "的微博直播", "微博视频", "秒拍视频")
_PLACEHOLDERS = phrase_table("转发微博", "快转微博")
_COUNTERS = code_points("号个月年日天点次人位岁楼")
_AFTER_A_SIZE = code_points("码号型形")  # As in L码 and O型.
_SHORTEST_TITLE, _LONGEST_TITLE = 8, 60

CHROME_PHRASES = (_PAGE_CHROME, _ALBUM, _VIDEO, _PLACEHOLDERS)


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
        _blank_video(text, end - phrase_before(text, end, _VIDEO), end)
    elif phrase_before(text, end, _PLACEHOLDERS):
        if not _is_wordlike(text, end - 5) and not _is_wordlike(text, end):
            blank(text, end - 4, end)
    elif last == ord("·"):
        limit = end + MAX_NAME
        while text.kinds[end] == HAN and end < limit:
            end += 1
        if text.kinds[end] == SPACE:
            _blank_place(text, end)


@inlined
def blank_title(text: Folded, icon: int, length: int) -> None:
    """A video's title follows an L, and an article's an O, and runs to the next space or hashtag."""
    if icon == 0 or text.kinds[icon - 1] != SPACE or text.kinds[icon] != CAPITAL:
        return
    if text.kinds[icon + 1] != HAN or is_among(text.codes[icon + 1], _AFTER_A_SIZE):
        return
    end = icon
    while end < length and text.kinds[end] != SPACE and text.codes[end] != ord("#"):
        end += 1
        is_label = phrase_before(text, end, _PAGE_CHROME) or phrase_before(text, end, _VIDEO)
        if is_label or end - icon > _LONGEST_TITLE:
            return  # The author's words may follow with no space. A label has a rule of its own.
    if end - icon >= _SHORTEST_TITLE:
        blank(text, icon, end)


@inlined
def _is_wordlike(text: Folded, at: int) -> bool:
    return at >= 0 and LETTER <= text.kinds[at] <= HAN


@inlined
def _blank_video(text: Folded, label: int, end: int) -> None:
    """A card reads L某人的微博视频. Some crawlers drop the L, so the name is judged by what is around it."""
    start, icon = label, -1
    while start > max(label - MAX_NAME, 0) and (
        is_in_name(text, start - 1) or text.codes[start - 1] == ord("·")
    ):
        start -= 1
        if text.codes[start] == ord("l") and text.kinds[start] == CAPITAL and starts_word(text, start):
            icon = start
    if icon >= 0:
        blank(text, icon, end)
    elif start == label:
        if not _is_wordlike(text, end):
            blank(text, label, end)
    elif text.codes[label] == ord("的") and not _is_wordlike(text, end):
        stands_apart = start > 0 and text.kinds[start - 1] == SPACE
        if stands_apart and not is_among(text.codes[label - 1], PRONOUNS):
            blank(text, start, end)
        elif first_sentence_sign(text, start, label) == label:
            start = start if label - start <= _SHORTEST_TITLE else label
            blank(text, start, end)


@inlined
def _blank_place(text: Folded, end: int) -> None:
    """A place reads 2云溪·芦花公园. Blanks back to the last space, if that icon follows it."""
    for start in range(end - 1, max(end - 2 * MAX_NAME, -1), -1):
        if start == 0 or text.kinds[start - 1] == SPACE:
            is_counted = text.kinds[start + 1] == DIGIT or is_among(text.codes[start + 1], _COUNTERS)
            if text.codes[start] == ord("2") and not is_counted:
                blank(text, start, end)
            return
