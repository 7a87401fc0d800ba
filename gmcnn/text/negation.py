"""Gives a negated word an id of its own, so that "not good" shares no filter and no feature with "good".

A vocabulary lists such a twin as the word after a sign: ¬good. A word with no twin keeps its id, and so
a model with no twins reads a post as it was encoded.
"""

from collections.abc import Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np
from numba import uint64

from gmcnn.compiled.jit import kernel

NEGATED = "¬"  # It is punctuation, so no token can spell a twin.
ANY_GROUP = "<group>"

_ENGLISH_REACH, _CHINESE_REACH = 6, 4  # In words after the negator.
_ENGLISH_NEGATORS = """
not no never neither nor none nothing nobody noone nowhere without hardly barely scarcely cannot
"""
_CONTRACTED = "ain aren can couldn didn doesn don hadn hasn haven isn mustn shouldn wasn weren won wouldn"
_CHINESE_NEGATORS = """
不 没 没有 没什么 没啥 没人 木有 不是 不太 不大 不怎么 不怎么样 不算 不够 不再 不会
不用 不必 不要 不能 不想 不曾 不很 不甚 不觉 不值 不值得 不至于 不见得 不觉得 并不 并非
并未 并没有 并不是 绝不 决不 绝非 毫不 毫无 从不 从未 从没 从来不 永不 很不 太不 真不
都不 也不 丝毫不 谈不上 算不上 说不上 称不上 算不得 用不着 犯不着 无需 无须 未 别 莫 勿
"""
# A new clause, or an idiom that denies nothing: "not only", "can't wait", 不要太.
_ENDINGS = """
but and because cause cuz though although however yet until till unless since while when if except
only wait stop help believe doubt how why what
. .. , ,, ! !! ? ?? ; : ( ) " … …… - ~ ~~ # | / 。 。。 、 【 】 《 》
但 但是 可是 不过 却 而 而是 只是 就是 就 才 因为 所以 结果 然后 还是 反而 如果 虽然 想到 吗 呢 吧 啊
"""
_PLAIN, _ENDING, _GROUP = 0, 100, 101  # Any other role is a negator's reach.


def plain_ids(words: Sequence[str]) -> np.ndarray:
    """Each twin's plain word, and every other word itself."""
    rows = {word: row for row, word in enumerate(words)}
    return np.array([rows.get(word.removeprefix(NEGATED), row) for row, word in enumerate(words)])


class Roles(NamedTuple):
    """The same pass reads each of a model's `groups` as ANY_GROUP, so that it treats all groups alike."""

    roles: np.ndarray  # By id.
    twins: np.ndarray
    any_group: int

    @classmethod
    def build(cls, words: Sequence[str], groups: Sequence[str] = ()) -> "Roles":
        roles = {
            **dict.fromkeys(groups, _GROUP),
            **dict.fromkeys(_ENDINGS.split(), _ENDING),
            **dict.fromkeys(_ENGLISH_NEGATORS.split(), _ENGLISH_REACH),
            **{stem + end: _ENGLISH_REACH for stem in _CONTRACTED.split() for end in ("'t", "t")},
            **dict.fromkeys(_CHINESE_NEGATORS.split(), _CHINESE_REACH),
        }
        twins = {word[1:]: row for row, word in enumerate(words) if word[0] == NEGATED and word[1:]}
        return cls(
            np.fromiter(map(roles.get, words, repeat(_PLAIN)), np.uint8, len(words)),
            np.fromiter(map(twins.get, words, range(len(words))), np.int32, len(words)),
            words.index(ANY_GROUP) if groups else 0,
        )


@kernel
def mark(ids: np.ndarray, offsets: np.ndarray, table: Roles) -> None:
    """Changes `ids` in place. Post p has those from offsets[p] to offsets[p + 1]."""
    roles, twins, any_group = table
    for post in range(len(offsets) - 1):
        negated_until = 0
        for at in range(offsets[post], offsets[post + 1]):
            word = uint64(ids[uint64(at)])
            role = roles[word]
            if role == _PLAIN:
                if at < negated_until:
                    ids[uint64(at)] = twins[word]
            elif role == _GROUP:
                ids[uint64(at)] = any_group
            elif role == _ENDING:
                negated_until = 0
            else:
                negated_until = at + role + 1
