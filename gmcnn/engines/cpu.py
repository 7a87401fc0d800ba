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
        convolve(encoded, tables, ConvolutionScratch.allocate(tables, len(encoded.ids)), logits)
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
    def allocate(cls, tables: ConvolutionTables, longest: int) -> "ConvolutionScratch":
        filters = len(tables.scales)
        row_starts = np.empty(longest + 2 * tables.widths.max(), np.int64)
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
    row_size = tables.products.shape[1] * SHORT_LANES
    margin = max(tables.widths) - 1
    for post in range(len(logits)):
        ids = encoded.ids[encoded.offsets[post] : encoded.offsets[post + 1]]
        for index in range(margin):
            row_starts[index] = row_starts[margin + len(ids) + index] = EDGE * row_size
        for index in range(len(ids)):
            row_starts[margin + index] = ids[index] * row_size
        # The next post's rows arrive during this one's sums.
        for word in encoded.ids[encoded.offsets[post + 1] : encoded.offsets[min(post + 2, len(logits))]]:
            for line in range(0, row_size, SHORT_LANES):
                lanes.prefetch(tables.products, word * row_size + line)
        column = 0
        for block, width in enumerate(tables.widths):
            windows = row_starts[margin - (width - 1) : margin + len(ids) + width - 1]
            _peak_of_windows(tables.products, windows, column, width, peaks, block * SHORT_LANES)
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
def _peak_of_windows(
    products: np.ndarray, row_starts: np.ndarray, column: int, width: int, peaks: np.ndarray, at: int
) -> None:
    peak = lanes.lowest_shorts()
    for first in range(len(row_starts) - width + 1):
        total = lanes.load(products, row_starts[first] + column)
        for tap in range(1, width):
            row_start = row_starts[uint64(first + tap)]
            total = lanes.add(total, lanes.load(products, row_start + column + tap * SHORT_LANES))
        peak = lanes.maximum(peak, total)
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
            _add_weights(entries, _pool(entries, scratch.pooled), tables.weights, scratch.sums, logits[post])


@inlined
def _list_entries(ids: np.ndarray, tables: MemoryTables, scratch: MemoryScratch, row: int) -> None:
    entries, slots = scratch.entries[row], scratch.slots[row]
    inner = scratch.counts[row, 0] = inner_features(ids, tables.rows, entries)
    count = scratch.counts[row, 1] = spanning_features(ids, tables.rows, entries, inner)
    for index in range(inner, count):
        slots[uint64(index)] = request(tables.pairs, spread_key(entries[uint64(index)]))


@inlined
def _collect_pairs(tables: MemoryTables, scratch: MemoryScratch, row: int) -> None:
    """Turns the pairs' keys into entries. One that the model lacks stays, with the value 0."""
    entries, slots = scratch.entries[row, : scratch.counts[row, 1]], scratch.slots[row]
    for index in range(scratch.counts[row, 0], len(entries)):
        entries[uint64(index)] = collect(
            tables.pairs, spread_key(entries[uint64(index)]), slots[uint64(index)]
        )
    for entry in entries:
        lanes.prefetch(tables.weights, (entry >> VALUE_BITS) * tables.weights.shape[1])


@inlined
def _add_weights(
    entries: np.ndarray, squares: int, weights: np.ndarray, sums: np.ndarray, logits: np.ndarray
) -> None:
    scale = 1 / math.sqrt(max(squares, 1))
    for first in range(0, len(logits), FLOAT_LANES):
        total = lanes.zero_floats()
        for entry in entries:
            row = lanes.load(weights, (entry >> VALUE_BITS) * weights.shape[1] + first)
            total = lanes.add_scaled(total, row, float32(entry & _VALUE_MASK))
        lanes.store(sums, 0, total)
        for lane in range(min(FLOAT_LANES, len(logits) - first)):
            logits[first + lane] += sums[lane] * scale


@inlined
def _pool(entries: np.ndarray, pooled: np.ndarray) -> int:
    """Leaves each chunk's maximum in one of its entries and 0 in the rest. Returns the sum of squares."""
    for entry in entries:
        chunk = uint64(entry >> VALUE_BITS)
        pooled[chunk] = max(pooled[chunk], entry & _VALUE_MASK)
    squares = 0
    for index in range(len(entries)):
        chunk = uint64(entries[index] >> VALUE_BITS)
        value = int64(pooled[chunk])
        pooled[chunk] = 0  # Also leaves `pooled` clean for the next post.
        entries[index] = int64(chunk) << VALUE_BITS | value
        squares += value * value
    return squares
