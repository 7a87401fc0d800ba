"""Rejoins a word that symbols or spaces cut into several tokens: st*pid, a$$, s t u p i d, stu pid.

The tokens are left as they are unless they spell a word of the vocabulary.
"""

import numpy as np
from numba import int64, uint64

from gmcnn.compiled.jit import inlined, kernel
from gmcnn.compiled.perfect_hash import find, span_key
from gmcnn.text.characters import CAPITAL, DIGIT, LETTER, PUNCTUATION, SPACE
from gmcnn.text.folding import is_alphanumeric
from gmcnn.text.lexicon import (
    HIDING,
    LONGEST_MENDED,
    SHORTEST_MENDED,
    STANDING_IN,
    STOP_WORD_FLAG,
    WILDCARD,
    Lexicon,
    first_match,
    id_of,
    key_with,
)
from gmcnn.text.respelling import LONGEST_RESOLVED, Drafts, split
from gmcnn.text.tokenise import Tokens
from gmcnn.text.typos import unmask

JOINED = STOP_WORD_FLAG  # The entry of a token that is part of the word before it. It gives no id.

_STANDS_IN, _HIDES, _SEPARATES = 1, 2, 4  # What a symbol may do to a word.
_ROLES = np.zeros(128, np.uint8)
for _bit, _symbols in ((_STANDS_IN, STANDING_IN), (_HIDES, HIDING), (_SEPARATES, ".-_*/")):
    _ROLES[list(_symbols.encode())] |= _bit

_COMMON_IDS, _JOINABLE_IDS = 2000, 10_000


@kernel
def rejoin(tokens: Tokens, lexicon: Lexicon, drafts: Drafts, entries: np.ndarray) -> None:
    """Rewrites the entries of disguised words."""
    for post in range(len(tokens.offsets) - 1):
        first, limit = tokens.offsets[post], tokens.offsets[post + 1]
        done = first
        for token in range(first, limit):
            if not lexicon.may_disguise[uint64(entries[uint64(token)] & (STOP_WORD_FLAG - 1))]:
                continue
            if token < done or not _is_suspect(tokens, uint64(token), entries):
                continue
            if tokens.kinds[token] == PUNCTUATION:
                done = _read_masked(tokens, token, first, limit, lexicon, drafts, entries)
            elif tokens.ends[token] - tokens.starts[token] == 1:
                done = _read_spaced(tokens, token, limit, lexicon, drafts, entries)
            else:
                for half in range(max(token - 1, done), min(token + 1, limit - 1)):
                    _read_halves(tokens, half, lexicon, entries)


@inlined
def _is_suspect(tokens: Tokens, token: int, entries: np.ndarray) -> bool:
    codes, kind, start = tokens.text.codes, tokens.kinds[token], int64(tokens.starts[token])
    code, is_joined = codes[uint64(start)], tokens.text.kinds[uint64(max(start - 1, 0))] >= LETTER
    is_mask = (_role(code) & (_STANDS_IN | _HIDES) != 0) & (is_joined | (code == ord("$")))
    is_single = tokens.ends[token] == start + 1
    is_spaced = is_single & (codes[uint64(start + 1)] == codes[uint64(min(start + 3, len(codes) - 1))])
    return is_mask | (kind >= LETTER) & (kind <= DIGIT) & is_spaced | (kind == LETTER) & (entries[token] == 0)


@inlined
def _role(code: int) -> int:
    return _ROLES[uint64(min(code, len(_ROLES) - 1))]


@inlined
def _is_piece(tokens: Tokens, token: int) -> bool:
    if tokens.kinds[token] == PUNCTUATION:
        return _role(tokens.text.codes[tokens.starts[token]]) & (_STANDS_IN | _HIDES) != 0
    return tokens.kinds[token] <= DIGIT


@inlined
def _touches_previous(tokens: Tokens, token: int) -> bool:
    return tokens.text.kinds[int64(tokens.starts[token]) - 1] != SPACE


@inlined
def _read_masked(
    tokens: Tokens, symbol: int, first: int, limit: int, lexicon: Lexicon, drafts: Drafts, entries: np.ndarray
) -> int:
    """For the pieces that touch a symbol. Returns the token after them."""
    codes, start, end = tokens.text.codes, symbol, symbol + 1
    if start > first and _touches_previous(tokens, start) and _is_piece(tokens, start - 1):
        start -= 1
    while end < limit and _touches_previous(tokens, end) and _is_piece(tokens, end):
        end += 1
    following = end
    # Before a word only a $ can be a letter, and not in a ticker. After one, only a $ or a star can.
    while start < end and tokens.kinds[start] == PUNCTUATION:
        at = tokens.starts[start]
        if codes[at] == ord("$") and tokens.text.kinds[at + 1] != CAPITAL:
            break
        start += 1
    while start < end and tokens.kinds[end - 1] == PUNCTUATION:
        code = codes[tokens.starts[end - 1]]
        if code == ord("$") or (
            code == WILDCARD and codes[tokens.starts[symbol]] == WILDCARD and start < symbol
        ):
            break
        end -= 1
    if end - start < 2:
        return following
    begin, stop = int64(tokens.starts[start]), int64(tokens.ends[end - 1])
    while tokens.kinds[end - 1] == PUNCTUATION and codes[stop] == codes[stop - 1]:
        stop += 1  # A token holds only the first two of a run of symbols.
    if SHORTEST_MENDED <= stop - begin <= LONGEST_MENDED:
        word = _unmask_or_guess(codes[begin:stop], lexicon, drafts)
        if word:
            for token in range(start, end):
                entries[token] = JOINED
            entries[start + (tokens.kinds[start] == PUNCTUATION)] = word
    return following


@inlined
def _unmask_or_guess(word: np.ndarray, lexicon: Lexicon, drafts: Drafts) -> int:
    """Hyphens and the like have ordinary uses inside words, so they are taken to hide only taboo ones."""
    hidden = 0
    for at, code in enumerate(word):
        hides = _role(code) & _HIDES != 0
        drafts.plain[at] = WILDCARD if hides else code
        hidden += hides
    if hidden:
        return first_match(
            lexicon, drafts.plain[: len(word)], lexicon.taboo_count * (len(word) > SHORTEST_MENDED)
        )
    return unmask(word, lexicon, drafts.spelling)


@inlined
def _read_spaced(
    tokens: Tokens, first: int, limit: int, lexicon: Lexicon, drafts: Drafts, entries: np.ndarray
) -> int:
    """For single letters with one space or symbol between each two. Returns the token to go on from."""
    text, at, count = tokens.text, int64(tokens.starts[first]), 1
    separator, letters = text.codes[at + 1], drafts.plain
    step = 1 + (separator != ord(" "))  # A symbol is a token, and a space is not.
    if step == 2 and not _role(separator) & _SEPARATES:
        return first + 1
    letters[0], last = text.codes[at], first
    while count < LONGEST_RESOLVED and last + step < limit and text.codes[at + 1] == separator:
        if tokens.starts[last + step] != at + 2 or tokens.ends[last + step] != at + 3:
            break
        if not is_alphanumeric(text.kinds[at + 2]):
            break
        at, last, letters[count] = at + 2, last + step, text.codes[at + 2]
        count += 1
    if count < SHORTEST_MENDED:
        return first + 1
    word, ids = letters[:count], drafts.ids
    for place in range(len(ids)):
        ids[place] = 0
    ids[0] = unmask(word, lexicon, drafts.spelling)
    ids[0] = ids[0] or _real_word(word, lexicon)
    if not ids[0] and count > SHORTEST_MENDED and _real_word(word[1:], lexicon):
        return first + 1  # As in "I h a t e", the first letter is a word of its own.
    if count == SHORTEST_MENDED and ids[0] > _COMMON_IDS:  # "u r n" and the like are three words.
        ids[0] = first_match(lexicon, word, lexicon.taboo_count)
    if not ids[0] and count > SHORTEST_MENDED:
        split(word, lexicon, drafts, ids, np.inf)
    if ids[0] and max(word) >= ord("a"):
        for place in range(last + 1 - first):
            entries[first + place] = (ids[place] if place < len(ids) else 0) or JOINED
    return last + 1


@inlined
def _real_word(word: np.ndarray, lexicon: Lexicon) -> int:
    key = span_key(word, 0, len(word))
    return id_of(lexicon, key) if find(lexicon.inflections, key) else 0


@inlined
def _read_halves(tokens: Tokens, token: int, lexicon: Lexicon, entries: np.ndarray) -> None:
    """For two neighbours of which one is unknown."""
    start, end = tokens.starts[token + 1], tokens.ends[token + 1]
    is_pair = tokens.kinds[token] == tokens.kinds[token + 1] == LETTER and start == tokens.ends[token] + 1
    if is_pair and entries[token] != JOINED and entries[token + 1] != JOINED:
        word = id_of(lexicon, key_with(tokens.keys[token], tokens.text.codes[start:end]))
        if 0 < word < _JOINABLE_IDS:
            entries[token], entries[token + 1] = word, JOINED
