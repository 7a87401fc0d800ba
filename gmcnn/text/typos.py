"""The word behind one that has a slip of the fingers, or digits and symbols in place of letters."""

import math

import numpy as np

from gmcnn.compiled.jit import inlined
from gmcnn.compiled.perfect_hash import extend_key, find, span_key
from gmcnn.text.lexicon import (
    BACKWARDS,
    LONGEST_MENDED,
    SHORTEST_MENDED,
    WILDCARD,
    Lexicon,
    cost_of,
    first_match,
    id_of,
    is_affix,
    key_with,
)

# Digits, symbols, and Greek and Cyrillic letters as they are folded. A 1, ! or | may also be an l.
_LOOK_ALIKES = {
    **{"a": "4@аα", "b": "8вβ", "c": "с", "e": "3еε", "g": "9", "h": "нһ", "i": "1!|іιı", "j": "ј"},
    **{"k": "кκ", "m": "м", "o": "0оοø", "p": "рρ", "s": "5$ѕ", "t": "7+тτ", "u": "υ", "x": "хχ", "y": "у"},
}
_LETTERS = np.arange(0x500, dtype=np.uint32)
for _letter, _signs in _LOOK_ALIKES.items():
    _LETTERS[list(map(ord, _signs))] = ord(_letter)

# How much less likely than the word itself each slip is, on the scale of `cost_of`.
_SWAP, _DOUBLED, _MISSING, _WRONG = 2.0, 2.0, 3.0, 5.0
# A mended word must cost less than a name or a new word of its length would. Short ones are many.
_COST_LIMITS = (0.0, 0.0, 0.0, 13.0, 14.0, 15.0, 16.0, 16.5, 18.0)
_REAL_WORD_LIMIT, _LARGE_VOCABULARY = 12.0, 10_000
_SHORTEST_WITH_WRONG_LETTER = 6


@inlined
def unmask(word: np.ndarray, lexicon: Lexicon, out: np.ndarray) -> int:
    """The id for id1ot, a$$ or st*pid, or 0. `out` is working space."""
    pattern, letters, wildcards = out[: len(word)], 0, 0
    for code in word:
        letters += ord("a") <= code <= ord("z")
        wildcards += code == WILDCARD
    if not (0 < letters < len(word) and SHORTEST_MENDED <= len(word) <= LONGEST_MENDED):
        return 0
    found = 0
    for stroke in (ord("l"), ord("i")):  # The later one is the usual reading, and so it wins.
        for at, code in enumerate(word):
            pattern[at] = _LETTERS[code] if code < len(_LETTERS) else code
            if pattern[at] == ord("i") and code < ord("a"):
                pattern[at] = stroke
        found = _match(word, pattern, letters, wildcards, lexicon) or found
    return found


@inlined
def _match(word: np.ndarray, pattern: np.ndarray, letters: int, wildcards: int, lexicon: Lexicon) -> int:
    taboo = first_match(lexicon, pattern, lexicon.taboo_count)
    # Such as ps4, 50s and note* are more often what they seem.
    is_vague = 2 * letters < len(word) or (len(word) == SHORTEST_MENDED and not word[0] > word[1] < word[2])
    if taboo or is_vague or word[-1] == WILDCARD:
        return taboo
    if wildcards > 1:
        return first_match(lexicon, pattern, len(lexicon.spelling_ids))
    key = span_key(pattern, 0, len(pattern))
    return find(lexicon.masked, key) if wildcards else id_of(lexicon, key)


@inlined
def mend_typo(word: np.ndarray, lexicon: Lexicon) -> tuple[int, float]:
    """The likeliest word that is one slip away, or 0, and its cost."""
    size = len(word)
    if not SHORTEST_MENDED <= size <= LONGEST_MENDED:
        return 0, math.inf
    # What comes before a slip starts some word, and what comes after it ends one.
    tail, key = size, extend_key(BACKWARDS, word[-1])
    while tail > 2 and is_affix(lexicon, key):
        tail, key = tail - 1, extend_key(key, word[tail - 2])
    best, before = (0, _COST_LIMITS[min(size, len(_COST_LIMITS) - 1)]), span_key(word, 0, tail - 2)
    for at in range(tail - 2, size):
        if at and not is_affix(lexicon, before):
            break
        here, rest = extend_key(before, word[at]), word[at + 1 :]
        missing = find(lexicon.masked, key_with(extend_key(here, WILDCARD), rest))
        best = _cheaper(best, missing, _MISSING)
        if at + 1 < size and word[at] == word[at + 1]:
            best = _cheaper(best, id_of(lexicon, key_with(before, rest)), _DOUBLED)
        elif at + 1 < size:
            swapped = extend_key(extend_key(before, word[at + 1]), word[at])
            best = _cheaper(best, id_of(lexicon, key_with(swapped, word[at + 2 :])), _SWAP)
        if at and size >= _SHORTEST_WITH_WRONG_LETTER:  # People seldom get the first letter wrong.
            wrong = find(lexicon.masked, key_with(extend_key(before, WILDCARD), rest))
            best = _cheaper(_cheaper(best, wrong, _WRONG), id_of(lexicon, key_with(before, rest)), _WRONG)
        before = here
    if best[0] and find(lexicon.inflections, span_key(word, 0, size)):
        # A real word is taken for a slip only if it is so rare that a large vocabulary lacks it.
        is_slip = len(lexicon.spelling_ids) >= _LARGE_VOCABULARY and best[1] < _REAL_WORD_LIMIT
        return best if is_slip else (0, math.inf)
    return best if best[0] else (0, math.inf)


@inlined
def _cheaper(best: tuple[int, float], word: int, slip: float) -> tuple[int, float]:
    if word and cost_of(word) + slip < best[1]:
        return np.int64(word), cost_of(word) + slip  # type: ignore[return-value]
    return best
