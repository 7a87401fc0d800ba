"""Judges each post's languages from the words that are left after normalising.

A post has up to three parts, one for each kind of writing, and each part is in one language.
Kana tell Japanese from Chinese. For letters, the words' evidence is added up, as in naive Bayes.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from gmcnn.compiled.jit import inlined, kernel
from gmcnn.compiled.lanes import SHORT_LANES, add, load, prefetch, store
from gmcnn.compiled.perfect_hash import collect, find, request, span_key
from gmcnn.text.characters import EMOJI, HAN, LETTER
from gmcnn.text.language_table import (
    CHINESE_LANGUAGE,
    ENGLISH,
    JAPANESE,
    OTHER,
    PLAIN_ENGLISH_SLOTS,
    LanguageTable,
)
from gmcnn.text.tokenise import Tokens

PARTS = 3
ANY_LANGUAGE = -1  # Every bit.
IDEOGRAPHS, LATIN, OTHER_SCRIPT = range(PARTS)

_DOUBT = 5  # A language stays possible while its evidence is within this of the best.
_STATED_EVIDENCE = 7  # It settles a short post. Platforms are often wrong, so a few words outweigh it.
_MOST_WORDS_JUDGED = 32
_FEWEST_PLAIN_WORDS = 3
_EVERYDAY_EVIDENCE = 6  # That of a word which is one in 15,000.
_WORD_SIZE, _CHARACTER_SIZE = 3, 2  # A Chinese character says about two thirds as much as a word.
_SMALLEST_PART = 6  # A smaller one is a name or a borrowed word.
_LONGEST_WITHOUT_KANA = 12  # Characters, in Japanese.


class Parts(NamedTuple):
    """Each is [post, part]."""

    sizes: np.ndarray  # 0 where the post has no such part.
    likeliest: np.ndarray  # A column of the table.
    possible: np.ndarray  # A bit for each column.

    @classmethod
    def allocate(cls, posts: int) -> "Parts":
        return cls(*(np.zeros((posts, PARTS), kind) for kind in (np.int32, np.int8, np.int64)))


class Scratch(NamedTuple):
    rows: np.ndarray
    scripts: np.ndarray
    totals: np.ndarray
    nothing: np.ndarray
    unsettled: np.ndarray

    @classmethod
    def allocate(cls, posts: int, tokens: int) -> "Scratch":
        for_each_token = np.empty(tokens, np.uint32), np.empty(tokens, np.uint8)
        lanes = np.empty(SHORT_LANES, np.int16), np.zeros(SHORT_LANES, np.int8)
        return cls(*for_each_token, *lanes, np.empty(posts, np.int64))


def identify(tokens: Tokens, table: LanguageTable, stated: np.ndarray) -> Parts:
    """`stated` has each post's column according to its platform, or -1.

    A post with no words, such as one of emoji, has a first part of size 1 that is in ANY_LANGUAGE.
    """
    parts = Parts.allocate(len(stated))
    identify_into(tokens, table, stated, Scratch.allocate(len(stated), tokens.offsets[-1]), parts)
    return parts


@kernel
def identify_into(
    tokens: Tokens, table: LanguageTable, stated: np.ndarray, scratch: Scratch, parts: Parts
) -> None:
    count = 0
    for post in range(len(stated)):
        if stated[post] > ENGLISH or not _settle_as_english(tokens, post, table, parts):
            _measure(tokens, post, table, stated[post], scratch, parts)
            scratch.unsettled[count] = post
            count += parts.sizes[post, LATIN] + parts.sizes[post, OTHER_SCRIPT] > 0
    # Each pass asks for the memory that the next one reads, so that cache misses overlap.
    for post in scratch.unsettled[:count]:
        _fetch_rows(tokens, post, table, scratch)
    for post in scratch.unsettled[:count]:
        for part in range(LATIN, PARTS):
            if parts.sizes[post, part]:
                _weigh(tokens, post, part, table, stated[post], scratch, parts)


@inlined
def _settle_as_english(tokens: Tokens, post: int, table: LanguageTable, parts: Parts) -> bool:
    """Most English posts need no weighing, as a good share of their words are plainly English."""
    words = plain = 0
    for position in range(tokens.offsets[post], tokens.offsets[post + 1]):
        kind, key = tokens.kinds[uint64(position)], tokens.keys[uint64(position)]
        code = tokens.text.codes[tokens.starts[uint64(position)]]
        if (kind == HAN) | (code == ord("[")) | (kind == LETTER) & (code > ord("z")):
            return False
        words += kind == LETTER
        plain += table.plain_english[key % uint64(PLAIN_ENGLISH_SLOTS)] == key
    if plain < _FEWEST_PLAIN_WORDS or 5 * plain < 2 * words:
        return False
    parts.sizes[post, LATIN] = words * _WORD_SIZE
    parts.likeliest[post, LATIN], parts.possible[post, LATIN] = ENGLISH, 1 << ENGLISH
    return True


@inlined
def _is_latin(code: int) -> bool:
    return code < 0x250 or 0x1E00 <= code < 0x1F00


@inlined
def _is_japanese(tokens: Tokens, start: int, end: int) -> bool:
    """For a run of kana. Chinese posts borrow の, and draw faces with others."""
    code = tokens.text.codes[start]
    if end - start > 1:
        return code <= ord("ゖ") or ord("ァ") <= code <= ord("ヺ")
    return (
        code <= ord("ゖ") and code != ord("の") and start > 0 and tokens.text.kinds[int64(start) - 1] == HAN
    )


@inlined
def _measure(
    tokens: Tokens, post: int, table: LanguageTable, stated: int, scratch: Scratch, parts: Parts
) -> None:
    """Sizes the parts, settles that of ideographs, and marks the script of each word to be judged."""
    codes = tokens.text.codes
    chinese = kana = latin = other = 0
    for position in range(tokens.offsets[post], tokens.offsets[post + 1]):
        token = uint64(position)
        kind, start, end = tokens.kinds[token], tokens.starts[token], tokens.ends[token]
        length, script = int64(end) - int64(start), IDEOGRAPHS
        chinese += length * (kind == HAN)
        if kind == LETTER:
            last = codes[uint64(int64(end) - 1)]
            if _is_latin(codes[start]) or (_is_latin(last) and length <= 2 * _WORD_SIZE):
                script, latin = LATIN, latin + 1
            elif 0x3040 <= codes[start] < 0x3100:
                kana += length * _is_japanese(tokens, start, end)
            elif length > 1:  # Lone letters of other scripts mostly draw faces.
                script, other = OTHER_SCRIPT, other + 1
            if length == 1 or latin + other > _MOST_WORDS_JUDGED:
                script = IDEOGRAPHS
            else:
                scratch.rows[token] = request(table.words, tokens.keys[token])
        elif kind == EMOJI and codes[start] == ord("["):
            chinese += 2 * (tokens.text.kinds[start + 1] == HAN)
        scratch.scripts[token] = script
    # Japanese headlines may have no kana.
    is_japanese = 6 * kana > chinese or (
        stated == JAPANESE and (kana > 0 or chinese <= _LONGEST_WITHOUT_KANA)
    )
    language = JAPANESE if is_japanese else CHINESE_LANGUAGE
    parts.likeliest[post, IDEOGRAPHS], parts.possible[post, IDEOGRAPHS] = language, 1 << language
    sizes = ((chinese + kana * is_japanese) * _CHARACTER_SIZE, latin * _WORD_SIZE, other * _WORD_SIZE)
    whole = sizes[0] + sizes[1] + sizes[2]
    # A quarter of a post is a part of it. Chinese and English are often mixed, so between them less will do.
    smallest = whole // 4 + 1
    if not other and not is_japanese:
        smallest = min(smallest, _SMALLEST_PART)
    for part in range(PARTS):
        parts.sizes[post, part] = sizes[part] * (sizes[part] >= smallest)
    if not whole:
        parts.sizes[post, 0], parts.possible[post, 0] = 1, ANY_LANGUAGE


@inlined
def _fetch_rows(tokens: Tokens, post: int, table: LanguageTable, scratch: Scratch) -> None:
    for position in range(tokens.offsets[post], tokens.offsets[post + 1]):
        token = uint64(position)
        if scratch.scripts[token] != IDEOGRAPHS:
            row = collect(table.words, tokens.keys[token], scratch.rows[token])
            if not row:
                row = _stand_in(tokens, position, scratch.scripts[token], table)
            scratch.rows[token] = row
            prefetch(table.evidence, row * SHORT_LANES)


@inlined
def _stand_in(tokens: Tokens, token: int, script: int, table: LanguageTable) -> int:
    """The row for an unlisted word: by its first letter, or by what follows an elision, as in c'est."""
    codes, start, end = tokens.text.codes, int64(tokens.starts[token]), int64(tokens.ends[token])
    if script == OTHER_SCRIPT:
        return find(table.words, span_key(codes, start, start + 1))
    for at in range(start, end - 2):
        if codes[at] == ord("'"):
            return find(table.words, span_key(codes, at + 1, end))
    return 0


@inlined
def _weigh(
    tokens: Tokens, post: int, part: int, table: LanguageTable, stated: int, scratch: Scratch, parts: Parts
) -> None:
    lanes, totals, is_everyday_english = load(scratch.nothing, 0), scratch.totals, stated <= ENGLISH
    for token in range(tokens.offsets[post], tokens.offsets[post + 1]):
        if scratch.scripts[uint64(token)] == part:
            row = scratch.rows[uint64(token)]
            lanes = add(lanes, load(table.evidence, int64(row) * SHORT_LANES))
            is_everyday_english &= table.evidence[row, ENGLISH] >= _EVERYDAY_EVIDENCE
    store(totals, 0, lanes)
    if stated >= 0:
        totals[stated] += _STATED_EVIDENCE
    if part == LATIN:
        _conclude(totals, 0, OTHER + 1, post, part, parts)
        # "die die die" is likelier in German, and is English too.
        parts.possible[post, part] |= int64(is_everyday_english) << ENGLISH
    else:
        _conclude(totals, OTHER, CHINESE_LANGUAGE, post, part, parts)


@inlined
def _conclude(totals: np.ndarray, first: int, end: int, post: int, part: int, parts: Parts) -> None:
    best = possible = 0
    for column in range(first, end):  # The column rides in the low bits, and a tie goes to the first.
        best = max(best, int64(totals[uint64(column)]) * SHORT_LANES + SHORT_LANES - 1 - column)
    for column in range(first, end):
        possible |= int64(totals[uint64(column)] + _DOUBT >= best // SHORT_LANES) << column
    parts.likeliest[post, part], parts.possible[post, part] = SHORT_LANES - 1 - best % SHORT_LANES, possible
