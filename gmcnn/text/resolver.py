"""Answers for the words that the vocabulary lacks: from this process's cache, or by respelling."""

import threading
from typing import Protocol

import numpy as np
from numba import int64, uint64

from gmcnn.cache import read_only
from gmcnn.compiled.jit import inlined, kernel
from gmcnn.compiled.lanes import prefetch
from gmcnn.compiled.perfect_hash import request
from gmcnn.text.lexicon import Lexicon
from gmcnn.text.respelling import MAX_PARTS, Drafts, respell
from gmcnn.text.tokenise import Tokens

# A word's key, and its zero-padded ids.
ANSWER = np.dtype([("key", "<u8"), ("ids", "<u4", MAX_PARTS)], align=True)
CACHED_ANSWERS = 1 << 18  # A power of two.


class SharedAnswers(Protocol):
    """Passes answers between processes with the same vocabulary. It must never wait, raise or be wrong."""

    def give(self, worked_out: np.ndarray) -> None: ...

    def take(self) -> list[np.ndarray]:
        """The answers that have arrived from others since the last call."""


class Resolver:
    def __init__(self, lexicon: Lexicon, word_count: int) -> None:
        self._lexicon, self._drafts, self._word_count = lexicon, Drafts.allocate(), word_count
        # The answers, and which of them came from another process and are not yet used.
        self.cache = np.zeros(CACHED_ANSWERS, ANSWER), np.zeros(CACHED_ANSWERS, np.bool_)
        self.lock = threading.Lock()
        self.shared: SharedAnswers | None = None
        self.local_hits = self.shared_hits = self.misses = 0

    def share(self, shared: SharedAnswers) -> None:
        self.shared = shared
        _keep(read_only(np.empty(0, ANSWER)), self._word_count, *self.cache)  # Loads it.
        self._take_arrivals()

    def answer(self, tokens: Tokens, unknown: np.ndarray) -> np.ndarray:
        """A zero-padded row of ids for each of the `unknown` tokens."""
        answers, worked_out = np.empty((len(unknown), MAX_PARTS), np.int32), np.empty(len(unknown), ANSWER)
        with self.lock:
            self._take_arrivals()
            misses, borrowed = answer_into(
                tokens, unknown, self._lexicon, self._drafts, self.cache, answers, worked_out
            )
        if self.shared:
            self.shared.give(worked_out[:misses])
        self.misses += misses
        self.shared_hits += borrowed
        self.local_hits += len(unknown) - misses - borrowed
        return answers

    def _take_arrivals(self) -> None:
        for arrived in self.shared.take() if self.shared else ():
            _keep(arrived, self._word_count, *self.cache)


@inlined
def _slot_of(key: int, slots: np.ndarray) -> int:
    return int64(key & uint64(len(slots) - 1))


@kernel
def _keep(arrived: np.ndarray, word_count: int, slots: np.ndarray, is_borrowed: np.ndarray) -> None:
    for answer in arrived:
        prefetch(slots, _slot_of(answer["key"], slots))
    for answer in arrived:
        place, largest = _slot_of(answer["key"], slots), 0
        for word in answer["ids"]:
            largest = max(largest, word)
        # The engines do not check bounds, so no id from outside may pass the vocabulary's end.
        if slots[place]["key"] != answer["key"] and largest < word_count:
            slots[place], is_borrowed[place] = answer, True


@kernel
def answer_into(
    tokens: Tokens,
    unknown: np.ndarray,
    lexicon: Lexicon,
    drafts: Drafts,
    cache: tuple[np.ndarray, np.ndarray],
    answers: np.ndarray,
    worked_out: np.ndarray,
) -> tuple[int, int]:
    """Returns how many words had to be respelled, and how many another process spared it."""
    slots, is_borrowed = cache
    for token in unknown:
        prefetch(slots, _slot_of(tokens.keys[token], slots))
        request(lexicon.inflections, tokens.keys[token])
    misses = borrowed = 0
    for row, token in enumerate(unknown):
        place = _slot_of(tokens.keys[token], slots)
        slot = slots[place]
        if slot["key"] != tokens.keys[token]:
            word = tokens.text.codes[tokens.starts[token] : tokens.ends[token]]
            respell(word, lexicon, drafts, drafts.ids)
            for part in range(MAX_PARTS):
                slot["ids"][part] = drafts.ids[part]
            slot["key"], is_borrowed[place] = tokens.keys[token], False
            worked_out[misses] = slot
            misses += 1
        borrowed += is_borrowed[place]
        is_borrowed[place] = False
        for part in range(MAX_PARTS):
            answers[row, part] = slot["ids"][part]
    return misses, borrowed
