"""Compiled kernels and derived tables, kept on disk so that starts are quick and processes share memory."""

import atexit
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

Arrays = Mapping[str, np.ndarray]

TABLE_SETS_KEPT = 24


@cache
def cache_folder() -> Path:
    """A writable folder for this version of the code. Everything in it can be rebuilt."""
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    folder = Path(os.environ.get("GM_WORKER_CACHE") or user_cache / "gm-worker") / _code_digest()
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    if os.access(folder, os.W_OK):
        return folder
    # numba will not read a cache that it cannot write, so a read-only image works on a copy.
    scratch = Path(tempfile.mkdtemp(prefix="gm-worker-"))
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    if os.access(folder, os.R_OK):
        shutil.copytree(folder, scratch / "cache")
    return scratch / "cache"


def _code_digest() -> str:
    # numba notices a change to a kernel's own file, but not to the helpers that it inlines.
    digest = hashlib.sha256()
    for package in ("compiled", "text", "engines"):
        for source in sorted((Path(__file__).parent / package).glob("*.py")):
            digest.update(source.read_bytes())
    return digest.hexdigest()[:12]


def cached_arrays(name: str, build: Callable[[], Arrays]) -> Arrays:
    """Read-only, memory-mapped arrays, built at most once. `name` must change whenever they would."""
    folder = cache_folder() / "tables" / name
    with suppress(OSError, ValueError, EOFError):
        arrays = _map(folder)
        with suppress(OSError):
            os.utime(folder)  # Those least recently used are the ones removed.
        return arrays
    shutil.rmtree(folder, ignore_errors=True)
    arrays = build()
    with suppress(OSError):  # A full disk, or another process won the race: serve from memory.
        _store(folder, arrays)
        return _map(folder)
    return {key: read_only(array) for key, array in arrays.items()}


def read_only(array: np.ndarray) -> np.ndarray:
    """numba compiles anew for writable arrays, so tables are read-only wherever they come from."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def _map(folder: Path) -> Arrays:
    keys = (folder / "keys").read_text().split()
    return {key: np.asarray(np.load(folder / f"{key}.npy", mmap_mode="r")) for key in keys}


def _store(folder: Path, arrays: Arrays) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    for stale in sorted(folder.parent.iterdir(), key=os.path.getmtime)[:-TABLE_SETS_KEPT]:
        shutil.rmtree(stale, ignore_errors=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Path(scratch) / folder.name
        draft.mkdir()
        for key, array in arrays.items():
            with (draft / f"{key}.npy").open("wb") as file:
                np.save(file, np.ascontiguousarray(array))
                os.fsync(file.fileno())
        (draft / "keys").write_text(" ".join(arrays))
        draft.rename(folder)
