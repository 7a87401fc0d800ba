"""Fits numeric libraries to a small container: no thread for each of the host's cores, and small caches."""

import gc
import math
import os
from contextlib import suppress
from pathlib import Path


def cpu_quota(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):  # No such file, or no limit.
            quota, period = map(int, " ".join((cgroup / name).read_text() for name in files).split())
            if quota > 0:
                return min(cores, math.ceil(quota / period))
    return cores


def limit_libraries(processes: int = 1) -> None:
    """Call before numpy or torch is imported. A value that the user has set stands."""
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(
            variable, os.environ.get("OMP_NUM_THREADS", str(max(cpu_quota() // processes, 1)))
        )
    # On a CPU, torch keeps a kernel for each of 1,024 batch shapes, which can come to a gigabyte.
    for variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(variable, "128")


def collect_less_often() -> None:
    """Imports and batches make many objects and few cycles."""
    gc.set_threshold(50_000)
