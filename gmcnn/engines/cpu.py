"""The compiled CPU engine. It reads ragged ids, so a post's scores cannot depend on its batch."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numba import float32, int64, uint64

from gmcnn.bundle import Bundle
from gmcnn.cache import read_only
from gmcnn.compiled import lanes
from gmcnn.compiled.jit import inlined, inlined_summing, kernel
from gmcnn.compiled.lanes import FLOAT_LANES, SHORT_LANES, WORD_LANES
from gmcnn.compiled.perfect_hash import collect, request
from gmcnn.engines.tables import (
    ConvolutionTables,
    MemoryTables,
    convolution_tables,
    filters_of,
    memory_tables,
)
from gmcnn.text.encoder import EDGE, Encoded
from gmcnn.text.features import MAX_PER_WORD, VALUE_BITS, inner_features, spanning_features, spread_key

_STAGES = 4  # The steps of add_memory_logits.
_WORDS_AHEAD = 48
_VALUE_MASK = (1 << VALUE_BITS) - 1


class CpuEngine:
    name = "compiled"

    def __init__(self, bundle: Bundle) -> None:
        self.filters = filters_of(bundle)
        self.tables = convolution_tables(bundle)
        self.memory = MemoryBranch(bundle)

    def submit(self, encoded: Encoded) -> Callable[[], np.ndarray]:
        return self.submit_with([], encoded)[0]

    def submit_with(self, others: Sequence["CpuEngine"], encoded: Encoded) -> list[Callable[[], np.ndarray]]:
        """Convolves once for this engine and for `others`, which have the same `filters`."""
        engines, tables = [self, *others], self.tables
        if others:
            outputs, biases = zip(*((one.tables.output, one.tables.bias) for one in engines), strict=True)
            tables = tables._replace(output=read_only(np.vstack(outputs)), bias=read_only(np.hstack(biases)))
        logits = np.empty((len(encoded.known_words), len(tables.bias)), np.float32)
        convolve(encoded, tables, ConvolutionScratch.allocate(tables, len(logits), len(encoded.ids)), logits)
        ends = np.cumsum([len(engine.tables.bias) for engine in engines])
        parts = [np.ascontiguousarray(part) for part in np.hsplit(logits, ends[:-1])]
        for engine, part in zip(engines, parts, strict=True):
            engine.memory.add_to(part, encoded)
        return [part.view for part in parts]


class MemoryBranch:
    """Chunk-max pooling of MInput, by a scatter over the features that a post has."""

    def __init__(self, bundle: Bundle) -> None:
        self.tables = memory_tables(bundle)

    def add_to(self, logits: np.ndarray, encoded: Encoded) -> None:
        if self.tables:
            scratch = MemoryScratch.allocate(self.tables, np.diff(encoded.offsets).max(initial=0))
            add_memory_logits(encoded, self.tables, scratch, logits)


class ConvolutionScratch(NamedTuple):
    row_starts: np.ndarray
    peaks: np.ndarray
    features: np.ndarray

    @classmethod
    def allocate(cls, tables: ConvolutionTables, posts: int, words: int) -> "ConvolutionScratch":
        filters = len(tables.scales)
        row_starts = np.empty(words + (posts + 1) * tables.widths.max() + _WORDS_AHEAD, np.int64)
        return cls(row_starts, np.empty(filters, np.int16), np.empty(filters, np.float32))


class MemoryScratch(NamedTuple):
    """The first three have a row for each post that is under way."""

    entries: np.ndarray
    slots: np.ndarray
    counts: np.ndarray  # Of inner features, and of all.
    sums: np.ndarray
    pooled: np.ndarray  # By chunk. All zero between posts.

    @classmethod
    def allocate(cls, tables: MemoryTables, longest: int) -> "MemoryScratch":
        entries, slots = np.empty((2, _STAGES, longest * MAX_PER_WORD + WORD_LANES), np.uint32)
        counts, sums = np.empty((_STAGES, 2), np.int64), np.empty(FLOAT_LANES, np.float32)
        return cls(entries, slots, counts, sums, np.zeros(len(tables.weights), np.uint8))


@kernel
def convolve(
    encoded: Encoded, tables: ConvolutionTables, scratch: ConvolutionScratch, logits: np.ndarray
) -> None:
    row_starts, peaks, features = scratch
    margin = max(tables.widths) - 1
    _list_rows(encoded, margin, tables.products.shape[1] * SHORT_LANES, row_starts)
    for post in range(len(logits)):
        first, end = (
            encoded.offsets[post] + (post + 1) * margin,
            encoded.offsets[post + 1] + (post + 1) * margin,
        )
        column = 0
        for block, width in enumerate(tables.widths):
            windows, at = row_starts[first - (width - 1) :], block * SHORT_LANES
            # A constant width lets the compiler unroll the taps.
            if width == 1:
                _peak_of_windows(tables.products, windows, end - first, column, 1, peaks, at)
            elif width == 2:
                _peak_of_windows(tables.products, windows, end - first, column, 2, peaks, at)
            elif width == 3:
                _peak_of_windows(tables.products, windows, end - first, column, 3, peaks, at)
            else:
                _peak_of_windows(tables.products, windows, end - first, column, width, peaks, at)
            column += width * SHORT_LANES
        for index in range(len(peaks)):
            features[index] = max(
                float32(peaks[index]) * tables.scales[index] + tables.shifts[index], float32(0)
            )
        for label in range(len(tables.bias)):
            logits[post, label] = tables.bias[label] + _dot(features, tables.output[label])


@inlined_summing
def _dot(left: np.ndarray, right: np.ndarray) -> float:
    total = float32(0)
    for index in range(len(left)):
        total += left[index] * right[index]
    return total


@inlined
def _list_rows(encoded: Encoded, margin: int, row_size: int, row_starts: np.ndarray) -> None:
    """Where each word's row starts, for the whole batch, with a margin of EDGE between posts."""
    count = 0
    for post in range(len(encoded.known_words)):
        for _ in range(margin):
            row_starts[uint64(count)], count = EDGE * row_size, count + 1
        for position in range(encoded.offsets[post], encoded.offsets[post + 1]):
            row_starts[uint64(count)], count = encoded.ids[uint64(position)] * row_size, count + 1
    for index in range(count, count + margin + _WORDS_AHEAD):
        row_starts[index] = EDGE * row_size


@inlined
def _peak_of_windows(
    products: np.ndarray,
    row_starts: np.ndarray,
    words: int,
    column: int,
    width: int,
    peaks: np.ndarray,
    at: int,
) -> None:
    peak = lanes.lowest_shorts()
    for first in range(words + width - 1):
        total = lanes.load(products, row_starts[uint64(first)] + column)
        for tap in range(1, width):
            row_start = row_starts[uint64(first + tap)]
            total = lanes.add(total, lanes.load(products, row_start + column + tap * SHORT_LANES))
        peak = lanes.maximum(peak, total)
        for tap in range(width):  # A later word's lines arrive during these sums.
            lanes.prefetch(products, row_starts[uint64(first + _WORDS_AHEAD)] + column + tap * SHORT_LANES)
    lanes.store(peaks, at, peak)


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
            _list_entries(
                encoded.ids[offsets[post + 2] : offsets[post + 3]], tables, scratch, (post + 2) % _STAGES
            )
        if 0 <= post + 1 < posts:
            _collect_pairs(tables, scratch, (post + 1) % _STAGES)
        if post >= 0:
            entries = scratch.entries[post % _STAGES, : scratch.counts[post % _STAGES, 1]]
            _add_weights(entries, tables.weights, scratch, logits[post])


@inlined
def _list_entries(ids: np.ndarray, tables: MemoryTables, scratch: MemoryScratch, row: int) -> None:
    entries, slots = scratch.entries[row], scratch.slots[row]
    inner = scratch.counts[row, 0] = inner_features(ids, tables.rows, entries)
    count = scratch.counts[row, 1] = spanning_features(ids, tables.rows, entries, inner)
    for index in range(inner, count):
        slots[uint64(index)] = request(tables.pairs, spread_key(entries[uint64(index)]))


@inlined
def _collect_pairs(tables: MemoryTables, scratch: MemoryScratch, row: int) -> None:
    """Turns the pairs' keys into entries, and leaves out those that the model lacks."""
    entries, slots, kept = scratch.entries[row], scratch.slots[row], scratch.counts[row, 0]
    for index in range(kept, scratch.counts[row, 1]):
        entry = collect(tables.pairs, spread_key(entries[uint64(index)]), slots[uint64(index)])
        entries[uint64(kept)], kept = entry, kept + (entry != 0)
    scratch.counts[row, 1] = kept
    for entry in entries[:kept]:
        lanes.prefetch(tables.weights, (entry >> VALUE_BITS) * tables.weights.shape[1])


@inlined
def _add_weights(
    entries: np.ndarray, weights: np.ndarray, scratch: MemoryScratch, logits: np.ndarray
) -> None:
    """Each entry adds only what it raises its chunk's maximum by, so pooling needs no pass of its own."""
    pooled, sums = scratch.pooled, scratch.sums
    for first in range(0, len(logits), FLOAT_LANES):
        total, squares = lanes.zero_floats(), 0
        for entry in entries:
            chunk = int64(entry >> VALUE_BITS)
            old = int64(pooled[uint64(chunk)])
            new = pooled[uint64(chunk)] = max(old, int64(entry & _VALUE_MASK))
            squares += new * new - old * old
            total = lanes.add_scaled(
                total, lanes.load(weights, chunk * weights.shape[1] + first), float32(new - old)
            )
        for entry in entries:
            pooled[uint64(entry >> VALUE_BITS)] = 0
        lanes.store(sums, 0, total)
        for lane in range(min(FLOAT_LANES, len(logits) - first)):
            logits[first + lane] += sums[lane] / math.sqrt(max(squares, 1))
