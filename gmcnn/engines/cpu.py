"""The compiled CPU engine. It reads ragged ids, so a post's scores cannot depend on its batch."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numba import float32, uint64

from gmcnn.bundle import Bundle
from gmcnn.cache import read_only
from gmcnn.compiled import lanes
from gmcnn.compiled.jit import inlined, inlined_summing, kernel
from gmcnn.compiled.lanes import SHORT_LANES
from gmcnn.engines.cpu_memory import MemoryBranch
from gmcnn.engines.tables import ConvolutionTables, convolution_tables, filters_of
from gmcnn.text.encoder import EDGE, Encoded

_WORDS_AHEAD = 48


class CpuEngine:
    name = "compiled"

    def __init__(self, bundle: Bundle) -> None:
        self.tables = convolution_tables(bundle)
        self.memory = MemoryBranch.of(bundle)
        self.family = (filters_of(bundle), self.memory is None)  # Engines of one family can be joined.

    def submit(self, encoded: Encoded) -> Callable[[], np.ndarray]:
        return _logits(self.tables, self.memory, encoded).view

    def submit_with(self, others: Sequence["CpuEngine"], encoded: Encoded) -> list[Callable[[], np.ndarray]]:
        """Reads the tables once for this engine and for `others` of its family."""
        if not others:
            return [self.submit(encoded)]
        engines = (self, *others)
        ends = np.cumsum([len(engine.tables.bias) for engine in engines])
        logits = _logits(*_joined(engines), encoded)
        return [np.ascontiguousarray(part).view for part in np.hsplit(logits, ends[:-1])]


@lru_cache(8)  # It keeps them alive, but only starters have a family, and their tables are mapped files.
def _joined(engines: tuple[CpuEngine, ...]) -> tuple[ConvolutionTables, MemoryBranch | None]:
    outputs, biases = zip(*((engine.tables.output, engine.tables.bias) for engine in engines), strict=True)
    tables = engines[0].tables._replace(
        output=read_only(lanes.aligned(np.vstack(outputs))), bias=read_only(np.hstack(biases))
    )
    memories = [engine.memory for engine in engines if engine.memory]
    return tables, MemoryBranch.joined(memories) if memories else None


def _logits(tables: ConvolutionTables, memory: MemoryBranch | None, encoded: Encoded) -> np.ndarray:
    logits = np.empty((len(encoded.known_words), len(tables.bias)), np.float32)
    convolve(encoded, tables, ConvolutionScratch.allocate(tables, len(logits), len(encoded.ids)), logits)
    if memory:
        memory.add_to(logits, encoded)
    return logits


class ConvolutionScratch(NamedTuple):
    row_starts: np.ndarray
    peaks: np.ndarray
    features: np.ndarray

    @classmethod
    def allocate(cls, tables: ConvolutionTables, posts: int, words: int) -> "ConvolutionScratch":
        filters = len(tables.scales)
        row_starts = np.empty(words + (posts + 1) * tables.widths.max() + _WORDS_AHEAD, np.int64)
        return cls(row_starts, *(lanes.aligned(np.zeros(filters, kind)) for kind in (np.int16, np.float32)))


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
