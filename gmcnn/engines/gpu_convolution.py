"""The generalization branch on a GPU: one Triton kernel from ragged ids to logits."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from gmcnn.compiled.lanes import SHORT_LANES
from gmcnn.engines.tables import ConvolutionTables
from gmcnn.text.encoder import EDGE

_EDGE, _LANES, _WINDOWS_AT_ONCE = map(tl.constexpr, (EDGE, SHORT_LANES, 16))
_MOST_LABELS_AT_ONCE = 32


def labels_at_once(labels: int) -> int:
    return min(triton.next_power_of_2(labels), _MOST_LABELS_AT_ONCE)


class GpuConvolution:
    def __init__(self, tables: ConvolutionTables, device: torch.device) -> None:
        self._tables = [torch.tensor(table, device=device) for table in tables]
        self._taps, self._blocks = tables.products.shape[1], len(tables.widths)
        self._labels = len(tables.bias)

    def logits(self, ids: Tensor, offsets: Tensor) -> Tensor:
        posts, at_once = len(offsets) - 1, labels_at_once(self._labels)
        logits = torch.empty((posts, self._labels), device=ids.device)
        _convolve[posts, triton.cdiv(self._labels, at_once)](
            ids, offsets, *self._tables, logits, self._taps, self._blocks, self._labels, at_once, num_warps=2
        )
        return logits


@triton.jit
def _convolve(  # type: ignore[no-untyped-def]
    ids, offsets, products, widths, scales, shifts, output, bias, logits,
    taps: tl.constexpr, blocks: tl.constexpr, labels: tl.constexpr, labels_at_once: tl.constexpr,
):  # fmt: skip
    """One program a post: gather, add, running maximum, ReLU and the output layer."""
    post = tl.program_id(0).to(tl.int64)
    start = tl.load(offsets + post)
    length = (tl.load(offsets + post + 1) - start).to(tl.int32)
    lane = tl.arange(0, _LANES)
    label = tl.program_id(1) * labels_at_once + tl.arange(0, labels_at_once)
    totals = tl.load(bias + label, mask=label < labels, other=0.0)
    first_tap = 0
    for block in range(blocks):
        width = tl.load(widths + block).to(tl.int32)
        peak = tl.full([_LANES], -32768, tl.int32)
        first_window = 1 - width
        while first_window < length:
            window = first_window + tl.arange(0, _WINDOWS_AT_ONCE)
            sums = tl.zeros([_WINDOWS_AT_ONCE, _LANES], tl.int32)
            tap = 0
            while tap < width:
                inside = (window + tap >= 0) & (window + tap < length)
                word = tl.load(ids + start + window + tap, mask=inside, other=_EDGE).to(tl.int64)
                sums += tl.load(
                    products + (word[:, None] * taps + first_tap + tap) * _LANES + lane[None, :]
                ).to(tl.int32)
                tap += 1
            peak = tl.maximum(peak, tl.max(tl.where(window[:, None] < length, sums, -32768), axis=0))
            first_window += _WINDOWS_AT_ONCE
        filters = block * _LANES + lane
        features = tl.maximum(
            peak.to(tl.float32) * tl.load(scales + filters) + tl.load(shifts + filters), 0.0
        )
        weights = tl.load(
            output + label[:, None] * (blocks * _LANES) + filters[None, :],
            mask=label[:, None] < labels,
            other=0.0,
        )
        totals += tl.sum(weights * features[None, :], axis=1)
        first_tap += width
    tl.store(logits + post * labels + label, totals, mask=label < labels)
