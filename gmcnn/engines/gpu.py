"""The GPU engine: the CPU engine's tables, and the queueing around the Triton kernels that read them.

While the GPU scores a batch, the host goes on to the next. With TRITON_INTERPRET=1 all of this also
runs on CPU tensors, which is how it is tested without a GPU.
"""

from collections.abc import Callable
from contextlib import nullcontext
from itertools import cycle

import numpy as np
import torch

from gmcnn.bundle import Bundle
from gmcnn.engines.gpu_convolution import GpuConvolution
from gmcnn.engines.gpu_memory import GpuMemory
from gmcnn.engines.splitting import submit_in_halves_if_needed
from gmcnn.engines.tables import convolution_tables
from gmcnn.text.encoder import Encoded


class GpuEngine:
    name = "triton"

    def __init__(self, bundle: Bundle, device: str) -> None:
        self._device = torch.device(device)
        self._is_cuda = self._device.type == "cuda"
        self._label_count = len(bundle.manifest.scoring.labels)
        self._convolution = GpuConvolution(convolution_tables(bundle), self._device)
        self._memory = GpuMemory(bundle, self._device) if "memory.keys" in bundle.tensors else None
        # Two streams, so that one batch's copies overlap the other's kernels.
        self._streams = cycle([torch.cuda.Stream(self._device) if self._is_cuda else None for _ in range(2)])
        if self._is_cuda:
            torch.cuda.synchronize(self._device)

    def submit(self, encoded: Encoded) -> Callable[[], np.ndarray]:
        return submit_in_halves_if_needed(self._launch, encoded)

    def _launch(self, encoded: Encoded) -> Callable[[], np.ndarray]:
        if not len(encoded.ids):
            return lambda: np.zeros((len(encoded.known_words), self._label_count), np.float32)
        stream = next(self._streams)
        with torch.cuda.device(self._device) if stream else nullcontext(), stream or nullcontext():
            ids, offsets = self._upload(encoded.ids), self._upload(encoded.offsets)
            logits = self._convolution.logits(ids, offsets)
            if self._memory:
                self._memory.add_to(logits, ids, offsets)
            downloaded = torch.empty(logits.shape, pin_memory=self._is_cuda).copy_(logits, non_blocking=True)
            done = stream.record_event() if stream else None

        def wait() -> np.ndarray:
            if done:
                done.synchronize()
            return downloaded.numpy()

        return wait

    def _upload(self, array: np.ndarray) -> torch.Tensor:
        # torch keeps a pool of pinned buffers, and reuses one only after its copy has finished.
        tensor = torch.from_numpy(array)
        return (tensor.pin_memory() if self._is_cuda else tensor).to(self._device, non_blocking=True)
