import os
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest

from gmcnn import cache

PROGRAM = """
import sys
import numpy as np
from gmcnn.cache import cached_arrays
from gmcnn.compiled.jit import kernel

@kernel
def total(table, count):
    found = 0
    for index in range(count):
        found += table[index]
    return found

table = cached_arrays("counting", lambda: {"table": np.arange(30_000)})["table"]
print(total(table, int(sys.argv[1])), "loaded" if total.stats.cache_hits else "compiled")
"""
TOTAL = sum(range(30_000))
DAMAGE = {
    "zeroed": lambda content: content[: len(content) * 2 // 3].ljust(len(content), b"\0"),
    "truncated": lambda content: content[: len(content) // 2],
    "emptied": lambda _content: b"",
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("GM_WORKER_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(cache, "cache_folder", cache.cache_folder.__wrapped__)
    return tmp_path / "cache"


@pytest.fixture
def start(tmp_path, folder, monkeypatch):
    monkeypatch.delenv("NUMBA_BOUNDSCHECK", raising=False)
    (tmp_path / "program.py").write_text(PROGRAM)

    def run(count=30_000, before=""):
        command = f"{before} {sys.executable} {tmp_path / 'program.py'} {count}"
        return subprocess.run(command, shell=True, capture_output=True, text=True)

    return run


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_a_start_with_a_damaged_cache_builds_it_again_and_the_next_start_uses_it(start, folder):
    start()
    for path in files_in(folder):
        if path.suffix != ".json":
            path.write_bytes(DAMAGE["zeroed"](path.read_bytes()))
    damaged = start()
    assert (damaged.stdout, start().stdout) == (f"{TOTAL} compiled\n", f"{TOTAL} loaded\n")
    assert "is damaged" in damaged.stderr


@pytest.mark.parametrize("damage", [*DAMAGE, "deleted"])
def test_damage_to_any_file_of_an_entry_is_found(folder, damage):
    def tables():
        arrays = cache.cached_arrays("two", lambda: {"up": np.arange(999), "ones": np.ones(999)})
        return {key: array.sum() for key, array in arrays.items()}

    whole = tables()
    for path in files_in(folder):
        path.unlink() if damage == "deleted" else path.write_bytes(DAMAGE[damage](path.read_bytes()))
        assert tables() == whole


def test_a_full_disk_does_not_stop_a_start(start):
    done = start(before="ulimit -f 1;")
    assert done.stdout == f"{TOTAL} compiled\n"
    assert done.stderr.count("Set GM_WORKER_CACHE") == 1


def test_a_cache_that_cannot_be_written_is_read_in_place_and_the_rest_is_served_from_memory(
    folder, monkeypatch
):
    def refuse(*_arguments, **_options):
        raise PermissionError  # Root may write anywhere, so a file mode would prove nothing.

    cache.cached_arrays("ahead", lambda: {"table": np.arange(3)})
    for call in ("mkdir", "utime", "rename"):
        monkeypatch.setattr(os, call, refuse)
    assert cache.cached_arrays("ahead", pytest.fail)["table"].tolist() == [0, 1, 2]
    assert cache.cached_arrays("new", lambda: {"table": np.arange(2)})["table"].tolist() == [0, 1]


def test_bounds_checks_neither_use_nor_replace_the_ordinary_kernels(start):
    assert "IndexError" in start(30_001, before="NUMBA_BOUNDSCHECK=1").stderr
    assert start().stdout == f"{TOTAL} compiled\n"
    assert "IndexError" in start(30_001, before="NUMBA_BOUNDSCHECK=1").stderr


def test_only_versions_that_nothing_has_used_for_a_week_are_removed(folder):
    long_ago = (time.time() - cache.UNUSED_VERSION_KEPT_S - 60,) * 2
    for path in ("aaaaaaaaaaaa/tables/x", "bbbbbbbbbbbb/tables/x", "cccccccccccc/photos/x", "mine/tables/x"):
        (folder / path).mkdir(parents=True)
    for path in folder.rglob("*"):
        os.utime(path, long_ago)
    os.utime(folder / "bbbbbbbbbbbb/tables/x")
    cache.cache_folder()
    assert sorted(path.name for path in folder.iterdir()) == ["bbbbbbbbbbbb", "cccccccccccc", "mine"]


def test_tables_in_use_outlive_the_removal_of_their_folder(folder):
    table = cache.cached_arrays("counting", lambda: {"table": np.arange(30_000)})["table"]
    shutil.rmtree(folder)
    assert table.sum() == TOTAL
