"""A fair draw of a fixed size from any number of posts."""

import zlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from gmcnn.bundle import default_tokeniser
from gmcnn.compiled.perfect_hash import EMPTY_KEY, GOLDEN, STIR
from gmcnn.frames import BATCH_SIZE
from gmcnn.posts.rows import in_batches
from gmcnn.text.copies import copy_keys
from gmcnn.text.packing import MAX_CHARACTERS, pack


class Candidate(NamedTuple):
    id: str | None
    text: str


def keys_of(texts: Sequence[str]) -> np.ndarray:
    batches = (texts[start : start + BATCH_SIZE] for start in range(0, len(texts) or 1, BATCH_SIZE))
    keys = np.concatenate([copy_keys(default_tokeniser().tokenise(pack(batch))) for batch in batches])
    for row in np.flatnonzero(keys == EMPTY_KEY).tolist():  # 👍 is no copy of 😡, to one who labels them.
        keys[row] = zlib.crc32(texts[row].strip().encode(errors="replace"))
    return keys


def draw(
    posts: Iterable[Candidate], size: int, *, excluded: Sequence[str], seed: int, fold_copies: bool
) -> list[Candidate]:
    """Each post takes a lot, and the `size` lowest win, in their order. Memory holds twice that at most.

    With `fold_copies` the lot comes from the post's words, so a thousand copies have the chance of one.
    """
    random, unwanted = np.random.default_rng(seed), np.unique(keys_of(excluded))
    salt = random.integers(2**64, dtype=np.uint64)
    held: dict[int, Candidate] = {}
    highest = np.iinfo(np.uint64).max
    for batch in in_batches(posts, BATCH_SIZE, lambda post: len(post.text)):
        keys = keys_of([post.text for post in batch])
        lots = (
            _stirred(keys ^ salt) if fold_copies else random.integers(2**64, size=len(keys), dtype=np.uint64)
        )
        rows = np.flatnonzero(lots <= highest)
        rows = rows[unwanted.searchsorted(keys[rows]) == unwanted.searchsorted(keys[rows], side="right")]
        for row, lot in zip(rows.tolist(), lots[rows].tolist(), strict=True):
            if lot not in held and batch[row].text.strip():
                held[lot] = Candidate(batch[row].id, batch[row].text[:MAX_CHARACTERS])
        if len(held) >= 2 * size:
            held = {lot: held[lot] for lot in sorted(held)[:size]}
            highest = max(held)
    return [held[lot] for lot in sorted(held)[:size]]


def _stirred(keys: np.ndarray) -> np.ndarray:
    for factor in (GOLDEN, STIR):
        keys = (keys ^ keys >> np.uint64(32)) * factor
    return keys
