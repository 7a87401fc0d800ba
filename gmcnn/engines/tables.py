"""Turns a convolutional model's weights into the tables that the CPU and GPU engines read.

A convolution over embeddings is linear in each word. So the product of every word with every filter
column, batch norm folded in, can be worked out once. Serving then only adds rows and takes maxima.
"""

from typing import NamedTuple

import numpy as np

from gmcnn.bundle import BASE_WEIGHTS, MANIFEST, Bundle
from gmcnn.cache import Arrays, cached_arrays, read_only
from gmcnn.compiled.lanes import SHORT_LANES, aligned
from gmcnn.compiled.perfect_hash import PerfectHash, find_keys
from gmcnn.errors import UserError
from gmcnn.text.features import (
    INNER_COUNT,
    MAX_INNER,
    VALUE_BITS,
    chunk_of_features,
    spread_keys,
)

COMPILED_ARCHITECTURES = ("igm-cnn", "gm-cnn", "text-cnn")
BATCH_NORM_EPSILON = 1e-5

_WORDS_PER_BLOCK = 4096


class ConvolutionTables(NamedTuple):
    """Filters come in blocks of SHORT_LANES, each with one width. A block's taps lie side by side."""

    products: np.ndarray  # int8 [word, tap, lane]
    widths: np.ndarray  # [block]
    scales: np.ndarray  # [filter]: what one step of `products` is worth.
    shifts: np.ndarray  # [filter]
    output: np.ndarray  # [label, filter]
    bias: np.ndarray  # [label]


def filters_of(bundle: Bundle) -> str:
    """The starters of one base differ only in the output layer, so they share one copy of the rest."""
    return bundle.manifest.checksums.get(BASE_WEIGHTS, bundle.fingerprint)


def convolution_tables(bundle: Bundle) -> ConvolutionTables:
    _check_shapes(bundle)
    settings, mix = bundle.manifest.scoring.network, bundle.tensor("mix.network")
    output = bundle.tensor("network.output.weight").reshape(-1, len(settings["widths"]), settings["filters"])
    output = np.pad(output * mix, ((0, 0), (0, 0), (0, -settings["filters"] % SHORT_LANES)))
    return ConvolutionTables(
        **cached_arrays(f"convolution-{filters_of(bundle)}", lambda: _convolution(bundle)),
        output=read_only(aligned(output.reshape(len(output), -1))),
        bias=read_only(bundle.tensor("network.output.bias") * mix + bundle.tensor("mix.bias")),
    )


def _convolution(bundle: Bundle) -> Arrays:
    settings = bundle.manifest.scoring.network
    spare = -settings["filters"] % SHORT_LANES
    widths, taps, shifts = [], [], []
    for index, width in enumerate(settings["widths"]):
        weight, shift = _fold_batch_norm(bundle, f"network.convolutions.{index}.")
        blocks = np.pad(weight, ((0, spare), (0, 0))).reshape(
            -1, SHORT_LANES, width, weight.shape[1] // width
        )
        widths += [width] * len(blocks)
        taps += [block[:, tap] for block in blocks for tap in range(width)]
        shifts.append(np.pad(shift, (0, spare)))
    columns = np.concatenate(taps).T

    def multiply(start: int) -> np.ndarray:
        embeddings = bundle.tensor("network.embedding.weight", slice(start, start + _WORDS_PER_BLOCK))
        return (embeddings @ columns).reshape(len(embeddings), -1, SHORT_LANES)

    # Two passes over blocks of words, so that the table never exists as floats.
    starts = range(0, len(bundle.words), _WORDS_PER_BLOCK)
    peaks = np.max([np.abs(multiply(start)).max(axis=0) for start in starts], axis=0)
    scales = np.maximum(np.maximum.reduceat(peaks, np.cumsum([0, *widths[:-1]])), 1e-12) / 127
    tap_scales = np.repeat(scales, widths, axis=0)
    return {
        "products": np.concatenate(
            [np.rint(multiply(start) / tap_scales).astype(np.int8) for start in starts]
        ),
        "widths": np.array(widths, np.int64),
        "scales": scales.ravel(),
        "shifts": np.concatenate(shifts),
    }


def _check_shapes(bundle: Bundle) -> None:
    """The manifest has no checksum, and the kernels check no bounds."""
    settings = bundle.manifest.scoring.network
    stated = {
        f"network.convolutions.{index}.filters.weight": (settings["filters"], width * settings["dimension"])
        for index, width in enumerate(settings["widths"])
    }
    stored = {
        name: tensor.shape for name, tensor in bundle.tensors.items() if name.endswith("filters.weight")
    }
    if stated != stored:
        raise UserError(
            f"The model is damaged: the sizes in {MANIFEST} do not match the weights. Copy or train it again."
        )


def _fold_batch_norm(bundle: Bundle, layer: str) -> tuple[np.ndarray, np.ndarray]:
    weight, shift = bundle.tensor(layer + "filters.weight"), bundle.tensor(layer + "filters.bias")
    if layer + "norm.weight" not in bundle.tensors:
        return weight, shift
    gain, bias, mean, variance = (
        bundle.tensor(f"{layer}norm.{name}") for name in ("weight", "bias", "running_mean", "running_var")
    )
    gain = gain / np.sqrt(variance + BATCH_NORM_EPSILON)
    return weight * gain[:, None], (shift - mean) * gain + bias


def memory_entries(bundle: Bundle) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's chunk above VALUE_BITS and its value below, and the weights as [chunk, label]."""
    values, weights = bundle.tensor("memory.values"), bundle.tensor("memory.weight").astype(np.float32)
    entries = chunk_of_features(len(values), len(weights)) << VALUE_BITS | values
    return entries, weights * bundle.tensor("mix.memory")


def index_features(rows: np.ndarray, keys: np.ndarray, numbers: np.ndarray) -> tuple[np.ndarray, PerfectHash]:
    """`word_rows` with each key's number in its place, and the same numbers by key for the pairs."""
    rows, features = rows.copy(), find_keys(keys, rows[:, :MAX_INNER])
    inner = np.where(features >= 0, numbers[features], 0)
    # Known features move to the front of the row, and the others are not visited.
    rows[:, :MAX_INNER] = np.take_along_axis(inner, np.argsort(inner == 0, axis=1, kind="stable"), axis=1)
    rows[:, INNER_COUNT] = np.count_nonzero(inner, axis=1)
    return rows, PerfectHash.build(spread_keys(keys), numbers)
