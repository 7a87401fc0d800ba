"""Picks the device and the engine for a model."""

import ctypes
import importlib.util
import re
from collections.abc import Callable
from typing import Protocol

import numpy as np

from gmcnn.bundle import Bundle
from gmcnn.engines.cpu import CpuEngine
from gmcnn.engines.tables import COMPILED_ARCHITECTURES
from gmcnn.errors import UserError, needs_extra
from gmcnn.text.encoder import Encoded


class Engine(Protocol):
    name: str

    def submit(self, encoded: Encoded) -> Callable[[], np.ndarray]:
        """Starts on a batch. The function returned waits for its logits, [post, label].

        The row of a post with no ids is meaningless.
        """


def gpu_count() -> int:
    # Asking the driver first spares a machine without one the seconds that importing torch takes.
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return 0
    if importlib.util.find_spec("torch") is None:
        return 0
    import torch

    return torch.cuda.device_count()


def choose_device(requested: str) -> str:
    """Returns "cpu" or "cuda:N"."""
    if requested == "cpu":
        return requested
    if requested == "auto":
        return "cuda:0" if gpu_count() else "cpu"
    if not re.fullmatch(r"cuda(:\d+)?", requested):
        raise UserError(f"There is no device called {requested!r}. Use auto, cpu, cuda or cuda:N.")
    index, count = int(requested.partition(":")[2] or 0), gpu_count()
    if index >= count:
        raise UserError(
            f"--device {requested} was asked for, but {count} GPUs are usable. Check `nvidia-smi` and that "
            'torch is installed (pip install ".[torch]"), or use --device cpu.'
        )
    return f"cuda:{index}"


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
