"""Tells which posts are copies of one another."""

import numpy as np
from numba import uint64

from gmcnn.compiled.jit import kernel
from gmcnn.compiled.perfect_hash import EMPTY_KEY, extend_key
from gmcnn.text.characters import DIGIT, HAN, LETTER
from gmcnn.text.tokenise import Tokens

SKETCH_SIZE = 30


def copy_keys(tokens: Tokens) -> np.ndarray:
    """The same for posts that differ only in links, mentions, numbers, emoji, punctuation or spaces."""
    keys = np.empty(len(tokens.offsets) - 1, np.uint64)
    _hash_letters(tokens, keys)
    return keys


def sketches(tokens: Tokens) -> np.ndarray:
    """[post, SKETCH_SIZE]. Two posts agree in about as many places as they share words (Broder's MinHash)."""
    least = np.full((len(tokens.offsets) - 1, SKETCH_SIZE), np.iinfo(np.uint32).max, np.uint32)
    _sketch(tokens, least)
    return least


@kernel
def _hash_letters(tokens: Tokens, keys: np.ndarray) -> None:
    for post in range(len(keys)):
        key = EMPTY_KEY
        for token in range(tokens.offsets[post], tokens.offsets[post + 1]):
            if tokens.kinds[token] == LETTER or tokens.kinds[token] == HAN:
                for at in range(tokens.starts[token], tokens.ends[token]):
                    if tokens.text.kinds[at] >= LETTER and tokens.text.kinds[at] != DIGIT:
                        key = extend_key(key, tokens.text.codes[at])
        keys[post] = key


@kernel
def _sketch(tokens: Tokens, least: np.ndarray) -> None:
    for post in range(len(least)):
        for token in range(tokens.offsets[post], tokens.offsets[post + 1]):
            if tokens.kinds[token] == LETTER or tokens.kinds[token] == HAN:
                key = tokens.keys[token]
                for place in range(SKETCH_SIZE):
                    key = extend_key(key, place)
                    least[post, place] = min(least[post, place], np.uint32(key >> uint64(32)))
