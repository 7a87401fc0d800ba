"""Which device a name stands for. A GPU is used only after it has passed a trial."""

import ctypes
import importlib.util
import logging
import re
import warnings
from collections.abc import Callable
from typing import TypeVar

from gmcnn.errors import UserError

log = logging.getLogger(__name__)

Opened = TypeVar("Opened")


def _has_driver() -> bool:
    # Asking the driver first spares a machine without one the seconds that importing torch takes.
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


def gpu_count() -> int:
    if not _has_driver() or importlib.util.find_spec("torch") is None:
        return 0
    import torch

    # The count alone includes GPUs whose driver is too old for this torch.
    with warnings.catch_warnings(action="ignore"):
        return torch.cuda.device_count() if torch.cuda.is_available() else 0


def choose_device(requested: str) -> str:
    """Returns "cpu", or "cuda:N" for a GPU on which torch works."""
    return open_on_device(requested, lambda _device: None)[0]


def open_on_device(requested: str, open_on: Callable[[str], Opened]) -> tuple[str, Opened]:
    """Returns the device and what `open_on` made for it. `open_on` raises if a GPU fails its trial.

    Then `auto` and `auto:N` say why and take the CPU, while `cuda` and `cuda:N` raise a UserError.
    """
    name = re.fullmatch(r"cpu|(auto|cuda)(?::(\d+))?", requested)
    if not name:
        raise UserError(f"There is no device called {requested!r}. Use auto, cpu, cuda or cuda:N.")
    if name[1] == "cuda" or (name[1] == "auto" and _has_driver()):
        gpu = f"cuda:{int(name[2] or 0)}"
        try:
            _try_torch(gpu)
            return gpu, open_on(gpu)
        except Exception as error:  # Drivers, torch and Triton each fail in their own way.
            cause = " ".join(str(error).split())[:300].rstrip(".") or type(error).__name__
        if name[1] == "cuda":
            raise UserError(f"The GPU {gpu} cannot be used: {cause}. Mend that, or use --device cpu.")
        log.warning("Using the CPU, as the GPU %s cannot be used: %s", gpu, cause)
    return "cpu", open_on("cpu")


def _try_torch(gpu: str) -> None:
    if not _has_driver():
        raise RuntimeError("NVIDIA's driver, libcuda.so.1, is not on the library path")
    if importlib.util.find_spec("torch") is None:
        raise RuntimeError('torch is not installed (pip install ".[torch]")')
    import torch

    torch.ones(2, device=gpu).sum().item()
