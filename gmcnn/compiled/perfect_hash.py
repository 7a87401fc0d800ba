"""A fixed map from 64-bit keys to non-zero 32-bit values, read with two loads and no branch.

Keys fall into small buckets, and each bucket has a pilot: a number, found by trial, that sends all
its keys to free slots. A slot keeps 32 bits of its key, so an absent key passes for a present one
once in 2**32 look-ups.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from gmcnn.cache import Arrays, read_only
from gmcnn.compiled.jit import inlined, kernel
from gmcnn.compiled.lanes import prefetch

EMPTY_KEY = np.uint64(0x243F6A8885A308D3)

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
STIR = np.uint64(0xD6E8FEB86659FD93)
_HALF = np.uint64(32)
_LOW_HALF = np.uint64(0xFFFFFFFF)
_KEYS_PER_BUCKET = 4
_SLOTS_PER_KEY = 1.1


class PerfectHash(NamedTuple):
    pilots: np.ndarray
    slots: np.ndarray

    @classmethod
    def build(cls, keys: np.ndarray, values: np.ndarray) -> "PerfectHash":
        keys, first = np.unique(keys.astype(np.uint64), return_index=True)
        pilots = np.zeros(len(keys) // _KEYS_PER_BUCKET + 1, np.uint16)
        slots = np.zeros(int(len(keys) * _SLOTS_PER_KEY) + 64, np.uint64)
        buckets = ((keys >> _HALF) * np.uint64(len(pilots)) >> _HALF).astype(np.int64)
        # Crowded buckets go first, while there is room.
        order = np.lexsort((buckets, -np.bincount(buckets, minlength=1)[buckets]))
        if not _place(keys[order], values[first][order].astype(np.uint64), buckets[order], pilots, slots):
            raise ValueError("The keys are not evenly spread; make them with extend_key.")
        return cls(read_only(pilots), read_only(slots))

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "PerfectHash":
        return cls(arrays["pilots"], arrays["slots"])


def find_keys(known: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Each key's index in `known`, or -1."""
    order = np.argsort(known)
    found = order[np.searchsorted(known[order], keys).clip(max=len(known) - 1)]
    return np.where(known[found] == keys, found, -1)


@inlined
def extend_key(key: int, code: int) -> int:
    """The key of a sequence, one item longer. Stored models hold these keys: never change it."""
    mixed = (key ^ uint64(code)) * GOLDEN
    return mixed ^ (mixed >> _HALF)


@inlined
def span_key(codes: np.ndarray, start: int, end: int) -> int:
    key = EMPTY_KEY
    for position in range(start, end):
        key = extend_key(key, codes[uint64(position)])
    return key  # type: ignore[return-value]


@inlined
def _slot(key: int, pilot: int, slot_count: int) -> int:
    return (((key ^ (uint64(pilot) * GOLDEN)) * STIR) >> _HALF) * uint64(slot_count) >> _HALF


@inlined
def find(table: PerfectHash, key: int) -> int:
    """The key's value, or 0."""
    return collect(table, key, _locate(table, key))


@inlined
def _locate(table: PerfectHash, key: int) -> int:
    return _slot(key, table.pilots[(key >> _HALF) * uint64(len(table.pilots)) >> _HALF], len(table.slots))


@inlined
def request(table: PerfectHash, key: int) -> int:
    """The first half of `find`: returns the key's slot, and starts fetching it."""
    slot = _locate(table, key)
    prefetch(table.slots, int64(slot))
    return slot


@inlined
def collect(table: PerfectHash, key: int, slot: int) -> int:
    entry = table.slots[slot]
    return int64(entry & _LOW_HALF) & -int64(entry >> _HALF == key & _LOW_HALF)


@kernel
def _place(
    keys: np.ndarray, values: np.ndarray, buckets: np.ndarray, pilots: np.ndarray, slots: np.ndarray
) -> bool:
    start = 0
    while start < len(keys):
        for pilot in range(2**16):
            end = start
            while end < len(keys) and buckets[end] == buckets[start]:
                slot = _slot(keys[end], pilot, len(slots))
                if slots[slot]:
                    break
                slots[slot] = (keys[end] << _HALF) | values[end]
                end += 1
            if end == len(keys) or buckets[end] != buckets[start]:
                break
            for placed in range(start, end):
                slots[_slot(keys[placed], pilot, len(slots))] = 0
        else:
            return False
        pilots[buckets[start]] = pilot
        start = end
    return True
