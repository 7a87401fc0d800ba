"""Compiled kernels and derived tables, kept on disk so that starts are quick and processes share memory.

Every entry is checked before it is used. One that is damaged or missing is built again, and one that
cannot be stored is served from memory. So any part of the cache may be deleted at any time.
"""

import hashlib
import json
import logging
import os
import re
import shutil
import tempfile
import time
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np

log = logging.getLogger(__name__)

Arrays = Mapping[str, np.ndarray]
Kind = Literal["tables", "kernels"]

ENTRIES_KEPT: dict[Kind, int] = {"tables": 40, "kernels": 200}
UNUSED_VERSION_KEPT_S = 7 * 24 * 3600

_CHECKSUMS = "checksums.json"


@cache
def cache_folder() -> Path:
    """The folder for this version of the code. It need not exist, nor be writable."""
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    folder = Path(os.environ.get("GM_WORKER_CACHE") or user_cache / "gm-worker") / _code_digest()
    with suppress(OSError):
        for version in folder.parent.iterdir():
            if version != folder and _is_unused_version(version):
                shutil.rmtree(version, ignore_errors=True)
    return folder


def _code_digest() -> str:
    digest = hashlib.sha256()
    for package in ("compiled", "text", "engines", "posts/skimming"):
        for source in sorted((Path(__file__).parent / package).rglob("*.py")):
            digest.update(source.read_bytes())
    return digest.hexdigest()[:12]


def _is_unused_version(folder: Path) -> bool:
    """GM_WORKER_CACHE may hold other things, so only a folder of our own shape is ever removed."""
    with suppress(OSError):
        if re.fullmatch("[0-9a-f]{12}", folder.name) and set(os.listdir(folder)) <= set(ENTRIES_KEPT):  # noqa: PTH208
            used_at = max(map(os.path.getmtime, [folder, *folder.glob("*/*")]))
            return time.time() - used_at > UNUSED_VERSION_KEPT_S
    return False


def cached_arrays(name: str, build: Callable[[], Arrays]) -> Arrays:
    """Read-only, memory-mapped arrays, built at most once. `name` must change whenever they would."""
    if mapped := load_entry("tables", name):
        return mapped
    arrays = build()
    store_entry("tables", name, arrays)
    return load_entry("tables", name) or {key: read_only(array) for key, array in arrays.items()}


def read_only(array: np.ndarray) -> np.ndarray:
    """numba compiles anew for writable arrays, so tables are read-only wherever they come from."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def load_entry(kind: Kind, name: str) -> Arrays | None:
    """None unless the entry is there and whole."""
    folder = cache_folder() / kind / name
    if not os.path.lexists(folder):
        return None
    try:
        if (folder / _CHECKSUMS).read_bytes() != _checksums(folder):
            raise ValueError("its checksums do not match")
        arrays = {file.stem: np.asarray(np.load(file, mmap_mode="r")) for file in folder.glob("*.npy")}
    except (OSError, ValueError, EOFError) as error:
        log.warning("The cache entry %s is damaged, and is being built again: %s", folder, error)
        shutil.rmtree(folder, ignore_errors=True)
        return None
    with suppress(OSError):
        os.utime(folder)  # Those least recently used are the ones removed.
    return arrays


def store_entry(kind: Kind, name: str, arrays: Arrays) -> None:
    """Never fails. Readers see the whole entry or none of it."""
    folder = cache_folder() / kind / name
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError):  # Another process is removing them too.
            for stale in sorted(folder.parent.iterdir(), key=os.path.getmtime)[: -ENTRIES_KEPT[kind]]:
                shutil.rmtree(stale, ignore_errors=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            draft = Path(scratch) / name
            draft.mkdir()
            for key, array in arrays.items():
                np.save(draft / f"{key}.npy", np.ascontiguousarray(array))
            (draft / _CHECKSUMS).write_bytes(_checksums(draft))
            draft.rename(folder)
    except OSError:
        if not os.path.lexists(folder):  # Otherwise another process stored it first.
            _warn_of_no_room(cache_folder())


@cache
def _warn_of_no_room(folder: Path) -> None:
    log.warning(
        "The cache in %s is full or read-only, so what it lacks is built at each start. "
        "Set GM_WORKER_CACHE to a writable folder.",
        folder,
    )


def _checksums(folder: Path) -> bytes:
    """Reads in pieces and not through the map, so that pages which no post needs stay out of memory."""
    checksums = {}
    for path in sorted(folder.glob("*.npy")):
        checksum = 0
        with path.open("rb") as file:
            while piece := file.read(2**18):
                checksum = zlib.crc32(piece, checksum)
        checksums[f"{folder.name}/{path.name}"] = checksum
    return json.dumps(checksums).encode()
