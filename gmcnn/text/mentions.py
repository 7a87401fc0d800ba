"""Blanks the name after an @, and the prefixes of replies, retweets and chains of reposts.

Chinese has no space to end a name, so a run of characters that reads as a sentence loses only its start.
"""

from gmcnn.compiled.jit import inlined
from gmcnn.text.characters import HAN, LETTER, SPACE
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

CHAIN = phrase_table("//@", "// @")
PRONOUNS = code_points("你您我他她")

_REPLY = phrase_table("回复@", "回复 @", "回覆@")
_RETWEET = phrase_table("rt @")
_SENTENCE_SIGNS = code_points("你您我他她们请谢吗呢吧啊呀嘛么哪了是不没太真很就都也还这喜恨看")
_ACCOUNT_ENDINGS = phrase_table(
    *"客服 官网 官方 微博 官微 秘书 助手 发布 新闻 日报 晚报 在线 公安 交警 警方 中心 银行 公司 集团".split()  # noqa: SIM905
)
_CLOSERS = code_points("@:)")
_SHORTEST_NAME, _USUAL_NAME, _LONGEST_CHINESE_NAME = 2, 7, 15


@inlined
def starts_chain(text: Folded, at: int, length: int) -> bool:
    size = 4 if at + 2 < length and text.kinds[at + 2] == SPACE else 3
    return phrase_before(text, min(at + size, length), CHAIN) == size


@inlined
def blank_mention(text: Folded, name: int, length: int) -> None:
    """A reply, retweet or chain prefix goes whole, with its colon."""
    prefix = max(phrase_before(text, name, _REPLY), phrase_before(text, name, CHAIN))
    if phrase_before(text, name, _RETWEET) and starts_word(text, name - 4):
        prefix = 4
    if not prefix and not starts_word(text, name - 1) and is_alphanumeric(text.kinds[name]):
        return  # An email address.
    end = name
    while end < length and end - name <= MAX_NAME and is_in_name(text, end):
        end += 1
    colon = end + (end < length and text.kinds[end] == SPACE)
    if prefix and text.codes[colon] == ord(":"):
        blank(text, name - prefix, colon + 1)
    else:
        blank(text, name, _name_end(text, name, end, length))


@inlined
def is_in_name(text: Folded, at: int) -> bool:
    code = text.codes[at]
    if code == ord("."):  # As in @name.bsky.social.
        return text.kinds[at + 1] == LETTER
    return LETTER <= text.kinds[at] <= HAN or code == ord("_") or code == ord("-")


@inlined
def first_sentence_sign(text: Folded, start: int, end: int) -> int:
    """The position of the first pronoun, particle or the like, which names seldom have; or `end`."""
    while start < end and not is_among(text.codes[start], _SENTENCE_SIGNS):
        start += 1
    return min(start, end)


@inlined
def _name_end(text: Folded, name: int, end: int, length: int) -> int:
    """Where the name ends, in a run of characters that could all belong to one."""
    handle_end, chinese = name, 0
    for at in range(name, end):
        chinese += text.kinds[at] == HAN
        handle_end += not chinese
    if not chinese:
        return end
    sign = first_sentence_sign(text, name + _SHORTEST_NAME, end)
    account_end = sign
    while account_end > name and not phrase_before(text, account_end, _ACCOUNT_ENDINGS):
        account_end -= 1
    # Weibo's editor puts a space after a name that was picked from its list.
    is_closed = end < length and (text.kinds[end] == SPACE or is_among(text.codes[end], _CLOSERS))
    if sign < end:
        is_whole = is_closed and chinese <= _USUAL_NAME and account_end == name
    elif is_closed or (end == length and name > 1):
        is_whole = chinese <= _LONGEST_CHINESE_NAME
    else:
        is_whole = chinese < _USUAL_NAME and handle_end == account_end == name
    if is_whole:
        return end
    if sign == name + 3 < end - 2 and is_among(text.codes[sign], PRONOUNS):  # A surname and a given name.
        return max(sign, handle_end)
    return max(account_end, handle_end, name + _SHORTEST_NAME)
