"""Maps a word that the vocabulary lacks to ids that it has. Slow, deterministic, and therefore cached."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product
from typing import Protocol

import numpy as np

from gmcnn.text.tokenise import Tokens

MAX_PARTS = 6
LONGEST_RESOLVED = 48

_LOCAL_SLOTS = 1 << 17
_STRETCH = re.compile(r"(.)\1{2,}")
_MAX_STRETCHES = 3
_LONGEST_PART = 16
_SHORT_WORD_IDS = (0, 60, 400, 6000)  # By length: a short part must be this common to be believed.


class SharedAnswers(Protocol):
    """A cache of the resolver's answers beyond this process. It must never raise or be wrong."""

    def get(self, words: Sequence[str]) -> list[tuple[int, ...] | None]: ...

    def put(self, word: str, ids: tuple[int, ...]) -> None: ...


class Resolver:
    """`words` is the vocabulary, commonest first."""

    def __init__(self, words: Sequence[str]) -> None:
        self._words = words
        self._keys = np.zeros(_LOCAL_SLOTS, np.uint64)
        self._answers = np.zeros((_LOCAL_SLOTS, MAX_PARTS), np.int32)
        self.shared: SharedAnswers | None = None
        self.local_hits = self.shared_hits = self.misses = 0

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {word: word_id for word_id, word in enumerate(self._words)}

    def answer(self, tokens: Tokens, unknown: np.ndarray) -> np.ndarray:
        """A zero-padded row of ids for each of the `unknown` tokens."""
        keys = tokens.keys[unknown]
        slots = (keys % _LOCAL_SLOTS).astype(np.intp)
        answers = self._answers[slots]
        missed = np.flatnonzero(self._keys[slots] != keys)
        self.local_hits += len(keys) - len(missed)
        if len(missed):
            _, first, repeats = np.unique(keys[missed], return_index=True, return_inverse=True)
            fresh = self._fetch(tokens.spell(unknown[missed[first]]))
            answers[missed] = fresh[repeats]
            # Two words may want one slot; key and answer must come from the same one.
            kept = missed[np.unique(slots[missed], return_index=True)[1]]
            self._keys[slots[kept]] = keys[kept]
            self._answers[slots[kept]] = answers[kept]
        return answers

    def _fetch(self, words: list[str]) -> np.ndarray:
        answers = np.zeros((len(words), MAX_PARTS), np.int32)
        cached = self.shared.get(words) if self.shared else [None] * len(words)
        for row, (word, ids) in enumerate(zip(words, cached, strict=True)):
            if ids is None:
                ids = self.resolve(word)
                self.misses += 1
                if self.shared:
                    self.shared.put(word, ids)
            else:
                self.shared_hits += 1
            answers[row, : len(ids)] = ids
        return answers

    def resolve(self, word: str) -> tuple[int, ...]:
        """Tries shorter spellings, then their lemmas, then a split into words. Empty if all fail."""
        import simplemma

        spellings = list(_unstretched(word.removesuffix("'s").replace("'", "")))
        known = [self._ids[spelling] for spelling in spellings if spelling in self._ids]
        if known:
            return (min(known),)
        for spelling in spellings:
            if spelling.isalpha() and (lemma := simplemma.lemmatize(spelling, "en").lower()) in self._ids:
                return (self._ids[lemma],)
        return self._split(spellings[-1])

    def _split(self, word: str) -> tuple[int, ...]:
        # By Zipf's law, the log of a word's rank is its cost.
        ids = self._ids
        best: dict[int, tuple[float, tuple[int, ...]]] = {0: (0.0, ())}
        for start in range(len(word)):
            if start not in best or len(best[start][1]) == MAX_PARTS:
                continue
            cost, parts = best[start]
            for end in range(start + 1, min(start + _LONGEST_PART, len(word)) + 1):
                part = ids.get(word[start:end])
                if part is None or (
                    end - start < len(_SHORT_WORD_IDS) and part > _SHORT_WORD_IDS[end - start]
                ):
                    continue
                total = cost + math.log(10 * part)
                if end not in best or total < best[end][0]:
                    best[end] = (total, (*parts, part))
        parts = best.get(len(word), (0.0, ()))[1]
        return parts if 2.5 * len(parts) <= len(word) else ()


def _unstretched(word: str) -> Iterator[str]:
    """goooood gives good and god."""
    pieces = _STRETCH.split(word, _MAX_STRETCHES)
    choices = [(piece * 2, piece) if index % 2 else (piece,) for index, piece in enumerate(pieces)]
    return map("".join, product(*choices))
