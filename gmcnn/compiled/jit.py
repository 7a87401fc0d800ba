"""How every kernel is compiled.

Kernels allocate nothing; callers pass buffers in. That lets numba's reference counting be turned
off, which otherwise costs two atomic operations for each array passed to each helper.
"""

from collections.abc import Callable
from typing import Any

import numba

from gmcnn.cache import cache_folder

_OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy"}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """An entry point called from Python. It releases the GIL and is cached on disk."""
    users_folder = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(cache_folder() / "kernels")
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = users_folder


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """A helper that only kernels call."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
