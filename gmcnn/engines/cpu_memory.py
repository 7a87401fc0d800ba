"""The memory branch on a CPU, for one model or for several that share a vocabulary.

A post's features are found once. Each has one record, with what it adds to every label of every model. The
sums are of whole numbers, so a model scores the same alone as with others.
"""

import hashlib
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import float32, int64, uint32, uint64

from gmcnn.bundle import Bundle
from gmcnn.cache import Arrays, cached_arrays
from gmcnn.compiled import lanes
from gmcnn.compiled.jit import inlined, kernel
from gmcnn.compiled.lanes import WORD_LANES
from gmcnn.compiled.perfect_hash import PerfectHash, collect, find_keys, request
from gmcnn.engines.tables import index_features, memory_entries
from gmcnn.text.encoder import Encoded
from gmcnn.text.features import (
    MAX_INNER,
    MAX_PER_WORD,
    VALUE_BITS,
    inner_features,
    spanning_features,
    spread_key,
    word_rows,
)

_RECENT = 2048  # Few enough to stay in the first level of cache.
_STAGES = 4  # The steps of add_memory_logits.
_VALUE_MASK = (1 << VALUE_BITS) - 1


class MemoryTables(NamedTuple):
    """Features and chunks are numbered from 1, and 0 stands for none."""

    rows: np.ndarray  # features.word_rows, with numbers in place of keys.
    pairs: PerfectHash
    records: np.ndarray  # int16 [feature, label]: its value times its chunk's weight.
    entries: np.ndarray  # The same bytes as uint32. A record ends with its chunk and value in each model.
    scales: np.ndarray  # [label]: what one step of `records` is worth.
    label_starts: np.ndarray  # [model + 1]
    chunk_count: int


class MemoryBranch:
    def __init__(self, name: str, arrays: Arrays) -> None:
        self._name, self._arrays, records = name, arrays, arrays["records"]
        self.tables = MemoryTables(
            arrays["rows"],
            PerfectHash.from_arrays(arrays),
            records,
            records.view(np.uint32),
            arrays["scales"],
            arrays["label_starts"],
            int(_chunk_number(arrays["chunk_counts"].sum())),
        )

    @classmethod
    def of(cls, bundle: Bundle) -> "MemoryBranch | None":
        if "memory.keys" not in bundle.tensors:
            return None
        name = f"memory-{bundle.fingerprint}"
        return cls(name, cached_arrays(name, lambda: _join([_Part.of(bundle)], word_rows(bundle.words))))

    @classmethod
    def joined(cls, branches: Sequence["MemoryBranch"]) -> "MemoryBranch":
        """It has their labels, one model's after another's."""
        name = "memory-" + hashlib.sha256(ascii([one._name for one in branches]).encode()).hexdigest()
        parts = (_Part.within(one._arrays) for one in branches)
        return cls(name, cached_arrays(name, lambda: _join(list(parts), branches[0]._arrays["word_rows"])))

    def add_to(self, logits: np.ndarray, encoded: Encoded) -> None:
        scratch = MemoryScratch.allocate(self.tables, np.diff(encoded.offsets).max(initial=0))
        add_memory_logits(encoded, self.tables, scratch, logits)


class _Part(NamedTuple):
    """One model's features."""

    keys: np.ndarray
    entries: np.ndarray
    products: np.ndarray
    scales: np.ndarray

    @classmethod
    def of(cls, bundle: Bundle) -> "_Part":
        entries, weights = memory_entries(bundle)
        chunks, values = entries >> VALUE_BITS, (entries & _VALUE_MASK).astype(np.float32)
        products, scales = np.empty((len(entries), weights.shape[1]), np.int16), []
        for label, column in enumerate(weights.T):  # One at a time, as there may be hundreds.
            exact = column[chunks] * values
            scales.append(max(np.abs(exact).max(initial=0), 1e-12) / np.iinfo(np.int16).max)
            products[:, label] = np.rint(exact / scales[-1])
        return cls(bundle.tensor("memory.keys"), entries + (1 << VALUE_BITS), products, np.array(scales))

    @classmethod
    def within(cls, arrays: Arrays) -> "_Part":
        records, scales = arrays["records"][1:], arrays["scales"]
        return cls(arrays["keys"], records.view(np.uint32)[:, -1], records[:, : len(scales)], scales)


def _join(parts: Sequence[_Part], rows: np.ndarray) -> Arrays:
    keys = _commonest_first(parts, rows)
    label_starts = np.cumsum([0, *(len(part.scales) for part in parts)])
    chunk_counts = np.array([part.entries.max(initial=0) >> VALUE_BITS for part in parts], np.int64)
    width = math.ceil((label_starts[-1] + 2 * len(parts)) / WORD_LANES) * WORD_LANES
    records = np.zeros((len(keys) + 1, width), np.int16)
    for model, part in enumerate(parts):
        numbers, first_chunk = find_keys(keys, part.keys) + 1, chunk_counts[:model].sum()
        records[numbers, label_starts[model] : label_starts[model + 1]] = part.products
        # Chunks too are numbered commonest first.
        chunks = part.entries >> VALUE_BITS
        ranks = np.zeros(chunk_counts[model] + 1, np.int64)
        ranked = _first_uses(chunks[np.argsort(numbers)])
        ranks[ranked] = _chunk_number(first_chunk + np.arange(len(ranked)))
        records.view(np.uint32)[numbers, model - len(parts)] = (
            ranks[chunks] << VALUE_BITS | part.entries & _VALUE_MASK
        )
    numbered_rows, pairs = index_features(rows, keys, np.arange(len(keys)) + 1)
    return {
        "keys": keys,
        "word_rows": rows,
        "rows": numbered_rows,
        **pairs._asdict(),
        "records": records,
        "scales": np.concatenate([part.scales for part in parts]),
        "label_starts": label_starts,
        "chunk_counts": chunk_counts,
    }


def _commonest_first(parts: Sequence[_Part], rows: np.ndarray) -> np.ndarray:
    """Every key, in an order that keeps the most used records in few pages.

    Words are in order of frequency, and a pair with a low value is a common one.
    """
    keys, values = (np.concatenate(column) for column in zip(*(part[:2] for part in parts), strict=True))
    inner = rows[:, :MAX_INNER].ravel()
    return _first_uses(np.concatenate([inner[np.isin(inner, keys)], keys[np.argsort(values & _VALUE_MASK)]]))


def _chunk_number(rank: np.ndarray) -> np.ndarray:
    """No multiple of _RECENT, as that place is for features that a model lacks."""
    return rank + rank // (_RECENT - 1) + 1


def _first_uses(numbers: np.ndarray) -> np.ndarray:
    return numbers[np.sort(np.unique(numbers, return_index=True)[1])]


class MemoryScratch(NamedTuple):
    """The first three have a row for each post that is under way."""

    features: np.ndarray
    slots: np.ndarray
    counts: np.ndarray  # Of inner features, and of all.
    sums: np.ndarray  # [label]
    # The last feature, and the last entry, with the same low bits. Above each is the stamp of its pass.
    recent: np.ndarray
    stamp: np.ndarray
    clashes: np.ndarray
    maxima: np.ndarray  # [chunk]. All zero between passes.

    @classmethod
    def allocate(cls, tables: MemoryTables, longest: int) -> "MemoryScratch":
        most = longest * MAX_PER_WORD + WORD_LANES
        features, slots = np.empty((2, _STAGES, most), np.uint32)
        counts, sums = np.empty((_STAGES, 2), np.int64), np.empty(tables.records.shape[1], np.int32)
        recent, stamp = np.zeros(_RECENT, np.int64), np.zeros(1, np.int64)
        maxima = np.zeros(tables.chunk_count + 1, np.uint8)
        return cls(features, slots, counts, sums, recent, stamp, np.empty(most, np.int64), maxima)


@kernel
def add_memory_logits(
    encoded: Encoded, tables: MemoryTables, scratch: MemoryScratch, logits: np.ndarray
) -> None:
    """Each step waits on memory, so it runs one post ahead of the next and asks for what that will read."""
    posts, offsets = len(logits), encoded.offsets
    for post in range(-_STAGES + 1, posts):
        if post + 3 < posts:
            for word in encoded.ids[offsets[post + 3] : offsets[post + 4]]:
                lanes.prefetch(tables.rows, word * WORD_LANES)
        if 0 <= post + 2 < posts:
            _list_features(
                encoded.ids[offsets[post + 2] : offsets[post + 3]], tables, scratch, (post + 2) % _STAGES
            )
        if 0 <= post + 1 < posts:
            _keep_distinct(tables, scratch, (post + 1) % _STAGES)
        if post >= 0:
            features = scratch.features[post % _STAGES, : scratch.counts[post % _STAGES, 1]]
            _sum_records(features, tables.records, len(tables.scales), scratch.sums)
            for model in range(len(tables.label_starts) - 1):
                share = 1 / _pool(features, tables, model, scratch)
                for label in range(tables.label_starts[model], tables.label_starts[model + 1]):
                    logits[post, label] += scratch.sums[label] * tables.scales[label] * share


@inlined
def _list_features(ids: np.ndarray, tables: MemoryTables, scratch: MemoryScratch, row: int) -> None:
    features, slots = scratch.features[row], scratch.slots[row]
    inner = scratch.counts[row, 0] = inner_features(ids, tables.rows, features)
    count = scratch.counts[row, 1] = spanning_features(ids, tables.rows, features, inner)
    for index in range(inner, count):
        slots[uint64(index)] = request(tables.pairs, spread_key(features[uint64(index)]))


@inlined
def _next_stamp(scratch: MemoryScratch) -> int:
    if scratch.stamp[0] >> 62:
        for place in range(_RECENT):
            scratch.recent[place] = scratch.stamp[0] = 0
    scratch.stamp[0] += 1 << 32
    return scratch.stamp[0]


@inlined
def _keep_distinct(tables: MemoryTables, scratch: MemoryScratch, row: int) -> None:
    """Turns the pairs' keys into numbers, and drops most repeats. Pooling undoes any that remain."""
    features, slots, recent = scratch.features[row], scratch.slots[row], scratch.recent
    inner, count, kept = scratch.counts[row, 0], scratch.counts[row, 1], 0
    for index in range(inner, count):
        key = spread_key(features[uint64(index)])
        features[uint64(index)] = collect(tables.pairs, key, slots[uint64(index)])
    stamp = recent[0] = _next_stamp(scratch)
    for feature in features[:count]:
        place, stamped = uint64(feature & (_RECENT - 1)), stamp + int64(feature)
        features[uint64(kept)], kept = feature, kept + (recent[place] != stamped)
        recent[place] = stamped
        lanes.prefetch(tables.records, feature * tables.records.shape[1])
    scratch.counts[row, 1] = kept


@inlined
def _sum_records(features: np.ndarray, records: np.ndarray, labels: int, sums: np.ndarray) -> None:
    for first in range(0, labels, WORD_LANES):
        total = lanes.zero_words()
        for feature in features:
            total = lanes.add(total, lanes.load(records, feature * records.shape[1] + first))
        lanes.store(sums, first, total)


@inlined
def _pool(features: np.ndarray, tables: MemoryTables, model: int, scratch: MemoryScratch) -> float:
    """Where two features share a chunk, takes the lesser value out of the sums.

    Only the few whose chunks end in the same bits are compared. Returns the length of the pooled MInput.
    """
    entries = tables.entries[:, tables.entries.shape[1] - len(tables.label_starts) + 1 + model]
    recent, maxima, stamp = scratch.recent, scratch.maxima, _next_stamp(scratch)
    squares = count = 0
    for feature in features:
        entry = int64(entries[feature])
        place = uint64(entry >> VALUE_BITS & (_RECENT - 1))
        scratch.clashes[uint64(count)] = int64(feature) << 32 | int64(uint32(recent[place]))
        count += recent[place] > stamp
        recent[place] = stamp + entry
        squares += (entry & _VALUE_MASK) ** 2
    for clash in scratch.clashes[:count]:
        earlier, later = uint32(clash), uint64(clash >> 32)
        maxima[earlier >> VALUE_BITS] = max(maxima[earlier >> VALUE_BITS], earlier & _VALUE_MASK)
        chunk, value = entries[later] >> VALUE_BITS, entries[later] & _VALUE_MASK
        lesser, maxima[chunk] = min(maxima[chunk], value), max(maxima[chunk], value)
        squares, share = squares - lesser * lesser, float32(lesser) / float32(max(value, 1))
        for label in range(tables.label_starts[model], tables.label_starts[model + 1]):
            scratch.sums[uint64(label)] -= int64(tables.records[later, uint64(label)] * share)
    for clash in scratch.clashes[:count]:
        maxima[uint32(clash) >> VALUE_BITS] = maxima[entries[uint64(clash >> 32)] >> VALUE_BITS] = 0
    return math.sqrt(max(squares, 1))
