"""The tables with which a word that the vocabulary lacks is traced to one that it has."""

import re
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from typing import NamedTuple

import numpy as np
from numba import uint64

from gmcnn.cache import Arrays, cached_arrays, read_only
from gmcnn.compiled.jit import inlined, kernel
from gmcnn.compiled.perfect_hash import EMPTY_KEY, PerfectHash, extend_key, find
from gmcnn.text.packing import Packed, pack

STOP_WORD_FLAG = 1 << 30  # Added to a stop word's id in the vocabulary's table.
WILDCARD = ord("*")
SHORTEST_MENDED, LONGEST_MENDED = 3, 16

BACKWARDS = ~EMPTY_KEY  # The key of nothing, for a word that is read from its end.

STANDING_IN, HIDING = "*$@!|+", "#%_-"  # Symbols for letters. The second kind has ordinary uses too.

_PIECE = re.compile(f"[a-z0-9]|[{re.escape(STANDING_IN + HIDING)}]+")
_AFFIX_BITS = 1 << 21
_MENDABLE_IDS = 20_000  # A rarer word is less likely to be meant than some name that looks like it.
# People mask these, so s**t is one of them, although other words that fit are commoner.
_TABOO = """
fuck fucking fucked fucker fuckers fucks fuckin motherfucker motherfuckers shit shitty shits bullshit bitch
bitches ass asses asshole assholes arse arsehole damn goddamn dick dicks dickhead cunt cunts pussy bastard
bastards whore whores slut sluts piss pissed crap cock twat wanker prick hoe hoes hell stupid idiot idiots
moron dumb dumbass scum retard retards retarded fag fags faggot faggots nigger niggers nigga niggas
kill hate die rape sex porn suck sucks
"""


class Lexicon(NamedTuple):
    vocabulary: PerfectHash  # Ids count up from the commonest word.
    inflections: PerfectHash  # Every English word, to a place in `lemma_keys`.
    lemma_keys: np.ndarray
    affixes: np.ndarray  # A Bloom filter of the starts of words, and of their ends read backwards.
    may_disguise: np.ndarray  # By id: unknown, or one of the pieces that a disguised word falls into.
    masked: PerfectHash  # Each common word with one letter as a WILDCARD, to its id.
    spellings: Packed  # The taboo words and then the common ones, commonest first.
    spelling_ids: np.ndarray
    taboo_count: int

    @classmethod
    def build(cls, words: Sequence[str], vocabulary: PerfectHash) -> "Lexicon":
        places = dict(zip(words, range(len(words)), strict=True))
        taboo = [word for word in _TABOO.split() if word in places]
        common = [
            word
            for word in words[:_MENDABLE_IDS]
            if word.isascii() and word.isalpha() and SHORTEST_MENDED <= len(word) <= LONGEST_MENDED
        ]
        spellings = pack(taboo + common)
        ids = np.array([places[word] for word in taboo + common], np.int32)
        keys = np.empty(len(spellings.codes), np.uint64)
        _mask_each_letter(spellings, keys)
        masked = PerfectHash.build(keys, np.repeat(ids, spellings.ends - spellings.starts))
        packed, affixes = pack(words), np.zeros(_AFFIX_BITS // 8, np.uint8)
        _note_affixes(packed, affixes)
        may_disguise = np.fromiter(map(bool, map(_PIECE.fullmatch, words)), bool, len(words))
        may_disguise[0] = True
        return cls(
            vocabulary, *_load_lemmas(), affixes, may_disguise, masked, spellings, read_only(ids), len(taboo)
        )


@cache
def _load_lemmas() -> tuple[PerfectHash, np.ndarray]:
    arrays = cached_arrays(f"lemmas-{version('simplemma')}", _compile_lemmas)
    return PerfectHash.from_arrays(arrays), arrays["lemma_keys"]


def _compile_lemmas() -> Arrays:
    from simplemma.strategies import DefaultDictionaryFactory

    lemmas = DefaultDictionaryFactory().get_dictionary("en")
    # A form in lower case comes first, and so wins over a name that is spelled the same.
    forms = sorted(filter(str.isalpha, lemmas), key=str.islower, reverse=True)
    form_keys = pack([form.lower() for form in forms]).keys()
    lemma_keys = pack([lemmas[form].lower() for form in forms]).keys()
    lemma_keys, places = np.unique(lemma_keys, return_inverse=True)
    inflections = PerfectHash.build(form_keys, places + 1)
    return {**inflections._asdict(), "lemma_keys": np.insert(lemma_keys, 0, EMPTY_KEY)}


@kernel
def _mask_each_letter(words: Packed, keys: np.ndarray) -> None:
    for word in range(len(words.starts)):
        before = EMPTY_KEY
        for at in range(words.starts[word], words.ends[word]):
            keys[at] = key_with(extend_key(before, WILDCARD), words.codes[at + 1 : words.ends[word]])
            before = extend_key(before, words.codes[at])


@kernel
def _note_affixes(words: Packed, affixes: np.ndarray) -> None:
    for word in range(len(words.starts)):
        start, end, forwards, backwards = words.starts[word], words.ends[word], EMPTY_KEY, BACKWARDS
        for size in range(end - start):
            forwards = extend_key(forwards, words.codes[start + size])
            backwards = extend_key(backwards, words.codes[end - 1 - size])
            for key in (forwards, backwards):
                affixes[_byte_of(key)] |= 1 << (key & uint64(7))


@inlined
def _byte_of(key: int) -> int:
    return key % uint64(_AFFIX_BITS) >> uint64(3)


@inlined
def is_affix(lexicon: Lexicon, key: int) -> bool:
    """False only if no word starts, or ends, this way."""
    return lexicon.affixes[_byte_of(key)] >> (key & uint64(7)) & uint64(1) != 0


@inlined
def key_with(key: int, rest: np.ndarray) -> int:
    """The key of what `key` stands for, followed by `rest`."""
    for code in rest:
        key = extend_key(key, code)
    return key


@inlined
def id_of(lexicon: Lexicon, key: int) -> int:
    return find(lexicon.vocabulary, key) % STOP_WORD_FLAG


@inlined
def cost_of(word: int) -> float:
    """Minus the log of a word's frequency, which by Zipf's law follows from its rank."""
    return np.log(10.0 * word)


@inlined
def first_match(lexicon: Lexicon, pattern: np.ndarray, count: int) -> int:
    """The id of the first of `count` spellings that fits a pattern with wildcards, or 0."""
    codes, starts, ends = lexicon.spellings
    for row in range(count):
        if ends[row] - starts[row] == len(pattern):
            at = 0
            while at < len(pattern) and (pattern[at] == WILDCARD or pattern[at] == codes[starts[row] + at]):
                at += 1
            if at == len(pattern):
                return lexicon.spelling_ids[row]
    return 0
