"""The GPU engine: one Triton kernel over the CPU engine's tables, from ragged ids to logits.

While the GPU convolves a batch, the host works out its memory branch and goes on to the next batch.
With TRITON_INTERPRET=1 all of this also runs on CPU tensors, which is how it is tested without a GPU.
"""

from collections.abc import Callable
from contextlib import nullcontext
from itertools import cycle

import numpy as np
import torch
import triton
import triton.language as tl

from gmcnn.bundle import Bundle
from gmcnn.compiled.lanes import SHORT_LANES
from gmcnn.engines.cpu import MemoryBranch
from gmcnn.engines.splitting import submit_in_halves_if_needed
from gmcnn.engines.tables import convolution_tables
from gmcnn.text.encoder import EDGE, Encoded

_WINDOWS_AT_ONCE = 16
_LABELS_AT_ONCE = 32


class GpuEngine:
    name = "triton"

    def __init__(self, bundle: Bundle, device: str) -> None:
        self._device = torch.device(device)
        self._is_cuda = self._device.type == "cuda"
        tables = convolution_tables(bundle)
        self._tables = [torch.tensor(table, device=self._device) for table in tables]
        self._sizes = {
            "taps": tables.products.shape[1],
            "blocks": len(tables.widths),
            "labels": len(tables.bias),
        }
        self._memory = MemoryBranch(bundle)
        # Two streams, so that one batch's copies overlap the other's kernel.
        self._streams = cycle([torch.cuda.Stream(self._device) if self._is_cuda else None for _ in range(2)])
        if self._is_cuda:
            torch.cuda.synchronize(self._device)

    def submit(self, encoded: Encoded) -> Callable[[], np.ndarray]:
        return submit_in_halves_if_needed(self._launch, encoded)

    def _launch(self, encoded: Encoded) -> Callable[[], np.ndarray]:
        shape = (len(encoded.known_words), self._sizes["labels"])
        remembered = np.zeros(shape, np.float32)
        if not len(encoded.ids):
            return lambda: remembered
        stream = next(self._streams)
        with torch.cuda.device(self._device) if stream else nullcontext(), stream or nullcontext():
            ids, offsets = self._upload(encoded.ids), self._upload(encoded.offsets)
            logits = torch.empty(shape, device=self._device)
            labels_at_once = min(triton.next_power_of_2(shape[1]), _LABELS_AT_ONCE)
            grid = (shape[0], triton.cdiv(shape[1], labels_at_once))
            _convolve[grid](
                ids,
                offsets,
                *self._tables,
                logits,
                **self._sizes,
                edge=EDGE,
                lanes=SHORT_LANES,
                windows_at_once=_WINDOWS_AT_ONCE,
                labels_at_once=labels_at_once,
                num_warps=2,
            )
            downloaded = torch.empty(shape, pin_memory=self._is_cuda).copy_(logits, non_blocking=True)
            done = stream.record_event() if stream else None
        self._memory.add_to(remembered, encoded)

        def wait() -> np.ndarray:
            if done:
                done.synchronize()
            return downloaded.numpy() + remembered

        return wait

    def _upload(self, array: np.ndarray) -> torch.Tensor:
        # torch keeps a pool of pinned buffers, and reuses one only after its copy has finished.
        tensor = torch.from_numpy(array)
        return (tensor.pin_memory() if self._is_cuda else tensor).to(self._device, non_blocking=True)


@triton.jit
def _convolve(  # type: ignore[no-untyped-def]
    ids, offsets, products, widths, scales, shifts, output, bias, logits,
    taps: tl.constexpr, blocks: tl.constexpr, labels: tl.constexpr, edge: tl.constexpr,
    lanes: tl.constexpr, windows_at_once: tl.constexpr, labels_at_once: tl.constexpr,
):  # fmt: skip
    """One program a post: gather, add, running maximum, ReLU and the output layer."""
    post = tl.program_id(0).to(tl.int64)
    start = tl.load(offsets + post)
    length = (tl.load(offsets + post + 1) - start).to(tl.int32)
    lane = tl.arange(0, lanes)
    label = tl.program_id(1) * labels_at_once + tl.arange(0, labels_at_once)
    totals = tl.load(bias + label, mask=label < labels, other=0.0)
    first_tap = 0
    for block in range(blocks):
        width = tl.load(widths + block).to(tl.int32)
        peak = tl.full([lanes], -32768, tl.int32)
        first_window = 1 - width
        while first_window < length:
            window = first_window + tl.arange(0, windows_at_once)
            sums = tl.zeros([windows_at_once, lanes], tl.int32)
            tap = 0
            while tap < width:
                inside = (window + tap >= 0) & (window + tap < length)
                word = tl.load(ids + start + window + tap, mask=inside, other=edge).to(tl.int64)
                sums += tl.load(
                    products + (word[:, None] * taps + first_tap + tap) * lanes + lane[None, :]
                ).to(tl.int32)
                tap += 1
            peak = tl.maximum(peak, tl.max(tl.where(window[:, None] < length, sums, -32768), axis=0))
            first_window += windows_at_once
        filters = block * lanes + lane
        features = tl.maximum(
            peak.to(tl.float32) * tl.load(scales + filters) + tl.load(shifts + filters), 0.0
        )
        weights = tl.load(
            output + label[:, None] * (blocks * lanes) + filters[None, :],
            mask=label[:, None] < labels,
            other=0.0,
        )
        totals += tl.sum(weights * features[None, :], axis=1)
        first_tap += width
    tl.store(logits + post * labels + label, totals, mask=label < labels)
