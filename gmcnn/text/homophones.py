"""Reads Chinese that is written by its sound, in other characters or in pinyin: 嘿人, 垃ji, sha bi.

A disguised word falls apart into single characters or an unknown word. They are replaced only where a
word of the same sound is far likelier than they are.
"""

from collections.abc import Sequence
from importlib.metadata import version
from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from gmcnn.cache import Arrays, cached_arrays
from gmcnn.compiled.jit import inlined, kernel
from gmcnn.compiled.perfect_hash import EMPTY_KEY, PerfectHash, extend_key, find
from gmcnn.text.characters import FIRST_CHINESE, HAN, LETTER
from gmcnn.text.disguises import JOINED
from gmcnn.text.lexicon import Lexicon, cost_of
from gmcnn.text.packing import Packed, pack
from gmcnn.text.tokenise import Tokens

_CHARACTER_CODES = 0xA000  # Those beyond are too rare to stand in for others.
_LONGEST, _LONGEST_PINYIN = 4, 18  # In characters, and in letters.
_REACHABLE_IDS = 20_000
# These are on the scale of `cost_of`.
_DISGUISE, _EACH_CHARACTER, _UNKNOWN = 6.0, 1.0, 16.0
_LATER_CHARACTER = 5.0  # The least that a third or fourth is expected to add.
_WHOLE_WORD, _ORDINARY_PAIR = 5, 14  # On the scale of oddness.
# Between words that are both likely enough, these decide. They never cause a replacement.
_EACH_CHANGE, _FAVOUR = 2.0, 2.5
# What people have a reason to disguise, so that 奇市 is 歧视, although 其实 is commoner.
_TABOO = """
傻逼 傻子 煞笔 白痴 智障 弱智 脑残 废物 垃圾 畜生 禽兽 人渣 贱人 婊子 妓女 杂种 混蛋 变态 恶心 无耻 低等 劣等
歧视 仇恨 仇视 辱骂 侮辱 奴隶 鬼子 黑人 黑鬼 白人 种族 女权 性别 同性恋 地域
去死 杀人 自杀 暴力 强奸 犯罪 毒品 吸毒 赌博 色情 骗子 诈骗 贪污 腐败 政府 警察
"""
_RADIX = np.uint64(131)


class Sounds(NamedTuple):
    """A sound is its toneless pinyin as one number, so that characters and letters join alike."""

    syllables: np.ndarray  # By character, to rows of `spellings`. 0 is no known sound.
    spellings: np.ndarray  # Rows of a syllable's number, and the factor that makes room for it.
    words: PerfectHash  # A sound, to the row in `characters` of the commonest word that has it.
    characters: Packed
    ids: np.ndarray  # By row. Row 0 is no word.
    next_rows: np.ndarray  # The next commonest word of the same sound, or 0.
    costs: np.ndarray  # By id.
    favours: np.ndarray  # By row.
    # Two sieves, so that most tokens cost one look-up and few of the rest cost a search.
    oddness: np.ndarray  # By id: how much a token looks like a piece of a disguised word.
    bars: np.ndarray  # By two syllables: the least that tokens must cost for a word to replace them.

    @classmethod
    def build(cls, words: Sequence[str]) -> "Sounds":
        pinyin = cached_arrays(f"pinyin-{version('pypinyin')}", _compile_pinyin)
        syllables, spellings, packed = pinyin["syllables"], pinyin["spellings"], pack(words)
        sizes, firsts = packed.ends - packed.starts, packed.codes[packed.starts]
        is_chinese = syllables.take(firsts, mode="clip") > 0
        is_target = is_chinese & (sizes > 1) & (sizes <= _LONGEST)
        ids = np.append(0, np.flatnonzero(is_target[:_REACHABLE_IDS]))
        characters, keys = packed.select(ids), np.empty(len(ids), np.uint64)
        _key_each(characters, syllables, spellings, keys)
        order, next_rows = np.argsort(keys, kind="stable"), np.zeros(len(ids), np.int32)
        next_rows[order[:-1]] = order[1:] * (keys[order[:-1]] == keys[order[1:]])
        table = PerfectHash.build(keys[1:], np.arange(1, len(ids)))

        costs = np.append([_UNKNOWN] * 2, cost_of.py_func(np.arange(2, len(words)))).astype(np.float32)  # type: ignore[attr-defined]
        is_open = (np.arange(len(words)) == 0) | ((firsts >= ord("a")) & (firsts <= ord("z")))
        oddness = np.select([is_open, is_chinese & (sizes == 1), is_chinese], [_UNKNOWN, costs, _WHOLE_WORD])
        pairs = tuple(syllables.take(packed.codes[characters.starts[1:] + at], mode="clip") for at in (0, 1))
        least = costs + _DISGUISE - (sizes - 2) * _LATER_CHARACTER
        bars = np.full((len(spellings), len(spellings)), 127, np.int8)
        np.minimum.at(bars, pairs, least[ids[1:]].astype(np.int8))
        taboo = set(_TABOO.split())
        favours = np.array([_FAVOUR * (words[word] in taboo) for word in ids.tolist()], np.float32)
        sieves = (oddness.astype(np.uint8), bars)
        return cls(syllables, spellings, table, characters, ids, next_rows, costs, favours, *sieves)


def _compile_pinyin() -> Arrays:
    from pypinyin import lazy_pinyin

    characters = map(chr, range(FIRST_CHINESE, _CHARACTER_CODES - 1))
    readings = ["".join(lazy_pinyin(character, errors="ignore")) for character in characters]
    names, rows = np.unique([*[""] * FIRST_CHINESE, *readings, ""], return_inverse=True)
    radix = int(_RADIX)
    spellings = [
        (sum(ord(letter) * radix**place for place, letter in enumerate(name[::-1])), radix ** len(name))
        for name in names.tolist()
    ]
    return {"syllables": rows.astype(np.uint16), "spellings": np.array(spellings, np.uint64)}


@inlined
def _extend(sound: int, codes: np.ndarray, syllables: np.ndarray, spellings: np.ndarray) -> int:
    for code in codes:
        row = syllables[uint64(min(code, _CHARACTER_CODES - 1))]
        sound = sound * spellings[row, 1] + spellings[row, 0] if row else sound * _RADIX + uint64(code)
    return sound


@kernel
def _key_each(words: Packed, syllables: np.ndarray, spellings: np.ndarray, keys: np.ndarray) -> None:
    for row in range(len(keys)):
        codes = words.codes[words.starts[row] : words.ends[row]]
        keys[row] = extend_key(EMPTY_KEY, _extend(uint64(0), codes, syllables, spellings))


@kernel
def read_by_sound(tokens: Tokens, sounds: Sounds, lexicon: Lexicon, entries: np.ndarray) -> None:
    """Rewrites the entries of homophones."""
    for post in range(len(tokens.offsets) - 1):
        first, limit = tokens.offsets[post], tokens.offsets[post + 1]
        for token in range(first, limit):
            oddness = sounds.oddness[_id_at(entries, token)] + sounds.oddness[_id_at(entries, token + 1)]
            if oddness <= _ORDINARY_PAIR or not _is_suspect(tokens, token, sounds, entries):
                continue
            if tokens.kinds[token] == HAN or _starts_pinyin(tokens, token, first, limit):
                word, following = _best_word(tokens, token, limit, sounds, lexicon, entries)
                entries[token] = word or entries[token]
                for joined in range(token + 1, following):
                    entries[joined] = JOINED


@inlined
def _id_at(entries: np.ndarray, token: int) -> int:
    return uint64(entries[uint64(min(token, len(entries) - 1))] & (JOINED - 1))


@inlined
def _is_suspect(tokens: Tokens, token: int, sounds: Sounds, entries: np.ndarray) -> bool:
    """Whether letters are near, or some word that starts with these two syllables is likely enough."""
    codes, start = tokens.text.codes, int64(tokens.starts[token])
    if tokens.kinds[token] == LETTER or tokens.kinds[min(token + 1, len(entries) - 1)] == LETTER:
        return True
    first = sounds.syllables[min(codes[start], _CHARACTER_CODES - 1)]
    second = sounds.syllables[min(codes[start + 1], _CHARACTER_CODES - 1)]
    cost = sounds.costs[_id_at(entries, token)] + sounds.costs[_id_at(entries, token + 1)]
    return cost > sounds.bars[first, second]


@inlined
def _starts_pinyin(tokens: Tokens, token: int, first: int, limit: int) -> bool:
    """Whether a few Latin words start here, with Chinese beside them."""
    if tokens.kinds[uint64(token)] != LETTER or (token > first and tokens.kinds[token - 1] == LETTER):
        return False
    end = token + 1
    while end < min(limit, token + _LONGEST) and tokens.kinds[end] == LETTER:
        end += 1
    return (token > first and tokens.kinds[token - 1] == HAN) or (end < limit and tokens.kinds[end] == HAN)


@inlined
def _best_word(
    tokens: Tokens, first: int, limit: int, sounds: Sounds, lexicon: Lexicon, entries: np.ndarray
) -> tuple[int, int]:
    """The word that gains most over the tokens from `first`, or 0, and the token after those."""
    codes, start = tokens.text.codes, int64(tokens.starts[uint64(first)])
    sound, cost, size = uint64(0), -_DISGUISE, 0
    best, best_merit, following = 0, -np.inf, first + 1
    for position in range(first, limit):
        token = uint64(position)
        kind, entry = tokens.kinds[token], entries[token]
        begin, end = int64(tokens.starts[token]), int64(tokens.ends[token])
        size += end - begin if kind == HAN else 1
        if size > _LONGEST or entry >= JOINED or (kind != HAN and kind != LETTER):
            break
        if kind == LETTER and (end - begin > _LONGEST_PINYIN or end - begin == 1):
            break
        sound = _extend(sound, codes[begin:end], sounds.syllables, sounds.spellings)
        cost += _UNKNOWN + _DISGUISE if kind == LETTER else sounds.costs[entry]
        if kind == LETTER:
            if position + 1 < limit and tokens.kinds[position + 1] == LETTER:
                continue
            if position == first and (entry or find(lexicon.inflections, tokens.keys[token])):
                continue  # Such as "like" and "change" are English.
        elif position == first and (entry or size == 1):
            continue
        row = find(sounds.words, extend_key(EMPTY_KEY, sound))
        while row:
            word = sounds.ids[row]
            changes = _changes(codes[start:end], sounds.characters, row)
            gain = cost - sounds.costs[word] - _EACH_CHARACTER * changes
            merit = gain + sounds.favours[row] - _EACH_CHANGE * changes
            if gain > 0 and merit > best_merit:
                best, best_merit, following = word, merit, position + 1
            row = sounds.next_rows[row]
    return best, following


@inlined
def _changes(written: np.ndarray, words: Packed, row: int) -> int:
    """How many of a word's characters were not written."""
    changes = 0
    for code in words.codes[words.starts[row] : words.ends[row]]:
        is_written = False
        for other in written:
            is_written |= other == code
        changes += not is_written
    return changes
