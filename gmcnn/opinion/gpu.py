"""The teacher on a GPU, in half precision, queued so that the host goes on to its next batch.

Posts are sorted by length into trays. A tray's shape depends only on the length of its posts, so a post
always meets the same kernels and gets the same logits, whatever else is in the batch. A fixed shape also
lets the whole network be launched as one CUDA graph.
"""

from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

_WIDTH_STEP = 16
_PIECES_PER_TRAY = 4096


class _Tray:
    def __init__(self, model: Any, width: int, pool: Any) -> None:
        self._model, self._width = model, width
        # A row is a post's length and then its ids. Rows that a batch does not fill keep older posts.
        self.rows = torch.ones((_PIECES_PER_TRAY // width, 1 + width), dtype=torch.int64, device=model.device)
        self._graph = None
        if self.rows.is_cuda:
            self._forward()  # Libraries set themselves up on first use, which a graph cannot record.
            self._graph = torch.cuda.CUDAGraph()
            # A hot swap records on its own thread, while the loop's thread goes on using the GPU.
            with torch.cuda.graph(self._graph, pool, capture_error_mode="thread_local"):
                self._logits = self._forward()

    @torch.no_grad()
    def _forward(self) -> torch.Tensor:
        mask = torch.arange(self._width, device=self.rows.device) < self.rows[:, :1]
        return self._model(input_ids=self.rows[:, 1:].contiguous(), attention_mask=mask.long()).logits

    def score(self, rows: torch.Tensor) -> torch.Tensor:
        """The result holds until any tray is next used."""
        self.rows[: len(rows)] = rows[:, : 1 + self._width]
        if self._graph is None:
            return self._forward()[: len(rows)]
        self._graph.replay()
        return self._logits[: len(rows)]


class GpuTeacher:
    """On the device "cpu" it runs without streams or graphs, which is how it is tested without a GPU."""

    def __init__(self, folder: Path, max_pieces: int, device: str) -> None:
        transformers.logging.disable_progress_bar()
        model = transformers.AutoModelForSequenceClassification.from_pretrained(
            folder, dtype=torch.float16, use_safetensors=True, trust_remote_code=False
        ).to(device)
        self._device, self._config = model.device, model.config
        self._stream = torch.cuda.Stream(device) if device != "cpu" else None
        self._widths = range(_WIDTH_STEP, max_pieces + _WIDTH_STEP, _WIDTH_STEP)
        pool = torch.cuda.graph_pool_handle() if self._stream else None
        with torch.cuda.device(self._device if self._stream else -1):
            self._trays = [_Tray(model, width, pool) for width in self._widths]
        if self._stream:
            torch.cuda.synchronize(device)

    def submit(self, posts: Sequence[Sequence[int]]) -> Callable[[], np.ndarray]:
        lengths = np.fromiter(map(len, posts), np.int64)
        order, is_cuda = np.argsort(lengths), self._stream is not None
        table = torch.empty((len(posts), 1 + self._widths[-1]), dtype=torch.int32, pin_memory=is_cuda)
        table.numpy()[:, 0], ids = lengths[order], table.numpy()[:, 1:]
        ids.fill(self._config.pad_token_id or 0)
        pieces = chain.from_iterable(posts[row] for row in order.tolist())
        ids[np.arange(ids.shape[1]) < lengths[order, None]] = np.fromiter(pieces, np.int32)
        logits = torch.empty((len(posts), self._config.num_labels), dtype=torch.float16, pin_memory=is_cuda)
        with torch.cuda.stream(self._stream):
            uploaded, first = table.to(self._device, non_blocking=True), 0
            ends = np.searchsorted(lengths[order], self._widths, side="right").tolist()
            for tray, end in zip(self._trays, ends, strict=True):
                for start in range(first, end, len(tray.rows)):
                    rows = slice(start, min(start + len(tray.rows), end))
                    logits[rows].copy_(tray.score(uploaded[rows]), non_blocking=True)
                first = end
            done = self._stream.record_event() if self._stream else None

        def wait() -> np.ndarray:
            if done:
                done.synchronize()
            return logits.numpy()[np.argsort(order)].astype(np.float32)

        return wait
