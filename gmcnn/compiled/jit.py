"""How every kernel is compiled.

Kernels allocate nothing; callers pass buffers in. That lets numba's reference counting be turned
off, which otherwise costs two atomic operations for each array passed to each helper.
"""

from collections.abc import Callable
from typing import Any

import numba
from numba.core.caching import FunctionCache

from gmcnn.cache import cache_folder

_OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy"}


class _KernelCache(FunctionCache):
    """Loads machine code without first importing numba's compiler, which takes 0.5 s and 60 MB.

    Only code that counts references needs anything of it at run time.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """An entry point called from Python. It releases the GIL and is cached on disk."""
    compiled = numba.njit(**_OPTIONS)(function)
    users_folder = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(cache_folder() / "kernels")
    try:
        compiled._cache = _KernelCache(function)
    finally:
        numba.config.CACHE_DIR = users_folder
    return compiled


def inlined(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """A helper that only kernels call."""
    options |= {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(**options, **_OPTIONS)(function)


def inlined_summing(function: Callable[..., Any]) -> Callable[..., Any]:
    """A helper whose sums of floats may be reordered, without which they cannot be vectorised."""
    return inlined(function, fastmath={"reassoc", "contract"})
