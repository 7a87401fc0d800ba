"""How every kernel is compiled.

Kernels allocate nothing; callers pass buffers in. That lets numba's reference counting be turned
off, which otherwise costs two atomic operations for each array passed to each helper.
"""

import hashlib
import inspect
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import caching, compiler, serialize

from gmcnn.cache import load_entry, store_entry

_OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy"}


class _KernelCache(caching.NullCache):
    """Keeps a kernel's machine code in our cache, through numba's private interface.

    numba's own cache checks nothing, and fails on a full or read-only disk. It also imports the
    whole compiler before it loads anything, which adds 0.8 s and 45 MB to each start.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def load_overload(self, signature: Any, context: Any) -> Any:
        entry = load_entry("kernels", self._entry_name(signature, context.codegen()))
        return compiler.CompileResult._rebuild(context, *pickle.loads(entry["code"].data)) if entry else None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if not compiled.library.has_dynamic_globals:  # Their addresses hold in this process only.
            code = np.frombuffer(serialize.dumps(compiled._reduce()), np.uint8)
            store_entry("kernels", self._entry_name(signature, compiled.codegen), {"code": code})

    def _entry_name(self, signature: Any, generator: Any) -> str:
        """Changes with whatever the machine code depends on."""
        source = Path(inspect.getfile(self._function)).read_bytes()
        target = (generator.magic_tuple(), sys.implementation.cache_tag, numba.__version__)
        parts = (source, list(map(str, signature)), target, bool(numba.config.BOUNDSCHECK))
        return f"{self._function.__name__}-{hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]}"


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A module's function that Python calls. It releases the GIL and is cached on disk."""
    compiled = numba.njit(**_OPTIONS)(function)
    compiled._cache = _KernelCache(function)
    return compiled


def inlined(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """A helper that only kernels call."""
    options |= {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(**options, **_OPTIONS)(function)


def inlined_summing(function: Callable[..., Any]) -> Callable[..., Any]:
    """A helper whose sums of floats may be reordered, without which they cannot be vectorised."""
    return inlined(function, fastmath={"reassoc", "contract"})
