"""Picks the engine for a model."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from gmcnn.bundle import Bundle
from gmcnn.engines.cpu import CpuEngine
from gmcnn.engines.tables import COMPILED_ARCHITECTURES
from gmcnn.errors import needs_extra
from gmcnn.text.encoder import Encoded


class Engine(Protocol):
    name: str

    def submit(self, encoded: Encoded) -> Callable[[], np.ndarray]:
        """Starts on a batch. The function returned waits for its logits, [post, label].

        The row of a post with no ids is meaningless.
        """


def load_engine(bundle: Bundle, device: str, *, compiled: bool = True) -> Engine:
    architecture = bundle.manifest.scoring.architecture
    compiled &= architecture in COMPILED_ARCHITECTURES
    if compiled and device == "cpu":
        return CpuEngine(bundle)
    with needs_extra("torch", f"Serving {architecture} on {device}"):
        if compiled:
            from gmcnn.engines.gpu import GpuEngine

            return GpuEngine(bundle, device)
        from gmcnn.engines.plain import TorchEngine

        return TorchEngine(bundle, device)
