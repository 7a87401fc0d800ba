"""Which GPUs there are, and which device a name stands for."""

import ctypes
import importlib.util
import re

from gmcnn.errors import UserError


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
