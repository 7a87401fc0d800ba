"""Answers for the words that the vocabulary lacks: from this process's cache, the fleet's, or respelling."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numba import int64, uint64

from gmcnn.compiled.jit import inlined, kernel
from gmcnn.compiled.lanes import prefetch
from gmcnn.compiled.perfect_hash import PerfectHash
from gmcnn.text.respelling import MAX_PARTS, Drafts, Lexicon, load_lemmas, respell
from gmcnn.text.tokenise import Tokens

_LOCAL_SLOTS = 1 << 17  # A power of two.
_SLOT = np.dtype([("key", np.uint64), ("ids", np.int32, MAX_PARTS)], align=True)


class SharedAnswers(Protocol):
    """A cache of the resolver's answers beyond this process. It must never raise or be wrong."""

    def get(self, words: Sequence[str]) -> list[tuple[int, ...] | None]: ...

    def put(self, word: str, ids: tuple[int, ...]) -> None: ...


class Resolver:
    def __init__(self, vocabulary: PerfectHash) -> None:
        self._lexicon, self._drafts = Lexicon(vocabulary, *load_lemmas()), Drafts.allocate()
        self._slots = np.zeros(_LOCAL_SLOTS, _SLOT)
        self.shared: SharedAnswers | None = None
        self.local_hits = self.shared_hits = self.misses = 0

    def answer(self, tokens: Tokens, unknown: np.ndarray) -> np.ndarray:
        """A zero-padded row of ids for each of the `unknown` tokens."""
        answers = np.empty((len(unknown), MAX_PARTS), np.int32)
        if not len(unknown):
            return answers
        fetched, unshared = self._fetch(self.shared, tokens, unknown) if self.shared else (0, {})
        misses = _answer(tokens, unknown, self._lexicon, self._drafts, self._slots, answers)
        if self.shared:
            for word, ids in zip(unshared, answers[list(unshared.values())].tolist(), strict=True):
                self.shared.put(word, tuple(filter(None, ids)))
        self.misses += misses
        self.shared_hits += fetched
        self.local_hits += max(len(unknown) - misses - fetched, 0)
        return answers

    def _fetch(
        self, shared: SharedAnswers, tokens: Tokens, unknown: np.ndarray
    ) -> tuple[int, dict[str, int]]:
        """Copies in what the fleet knows. Returns how many words that was, and a row for each other word."""
        keys = tokens.keys[unknown]
        missed = np.flatnonzero(self._slots["key"][keys % len(self._slots)] != keys)
        rows = dict(zip(tokens.spell(unknown[missed]), missed.tolist(), strict=True))
        unshared = {}
        for (word, row), ids in zip(rows.items(), shared.get(list(rows)) if rows else (), strict=True):
            if ids is None:
                unshared[word] = row
            else:
                self._slots[keys[row] % len(self._slots)] = (keys[row], ids + (0,) * (MAX_PARTS - len(ids)))
        return len(rows) - len(unshared), unshared


@inlined
def _slot_of(key: int, slots: np.ndarray) -> int:
    return int64(key & uint64(len(slots) - 1))


@kernel
def _answer(
    tokens: Tokens,
    unknown: np.ndarray,
    lexicon: Lexicon,
    drafts: Drafts,
    slots: np.ndarray,
    answers: np.ndarray,
) -> int:
    """Returns how many words had to be respelled."""
    for token in unknown:
        prefetch(slots, _slot_of(tokens.keys[token], slots))
    misses = 0
    for row, token in enumerate(unknown):
        slot = slots[_slot_of(tokens.keys[token], slots)]
        if slot["key"] != tokens.keys[token]:
            word = tokens.text.codes[tokens.starts[token] : tokens.ends[token]]
            respell(word, lexicon, drafts, slot["ids"])
            slot["key"] = tokens.keys[token]
            misses += 1
        for part in range(MAX_PARTS):
            answers[row, part] = slot["ids"][part]
    return misses
