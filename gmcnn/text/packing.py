"""A batch of strings as one array of code points, so that no later stage needs an object per word."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numba import uint64

from gmcnn.cache import read_only
from gmcnn.compiled.jit import kernel
from gmcnn.compiled.perfect_hash import span_key

MAX_CHARACTERS = 2000


class Packed(NamedTuple):
    codes: np.ndarray
    starts: np.ndarray
    ends: np.ndarray

    def select(self, rows: np.ndarray | slice) -> "Packed":
        return Packed(self.codes, self.starts[rows], self.ends[rows])

    def keys(self) -> np.ndarray:
        """Each string's key in a PerfectHash."""
        keys = np.empty(len(self.starts), np.uint64)
        _hash_each(*self, keys)
        return keys


class PackedTexts(Sequence[str]):
    """Texts that are packed already, and become strings only for the few who ask."""

    def __init__(self, packed: Packed, more: Sequence[str], order: np.ndarray) -> None:
        """`order` indexes the packed texts and then the others."""
        added, self._more, self._places = pack(more), more, order - len(packed.starts)
        starts, ends = (
            np.append(own, new + len(packed.codes))[order]
            for own, new in zip(packed[1:], added[1:], strict=True)
        )
        self.packed = Packed(np.append(packed.codes, added.codes) if more else packed.codes, starts, ends)

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, row: Any) -> Any:
        if isinstance(row, slice):
            return list(self)[row]
        if self._places[row] >= 0:
            return self._more[self._places[row]]
        return str(self.packed.codes[self.packed.starts[row] : self.packed.ends[row]].data, "utf-32-le")

    def __iter__(self) -> Iterator[str]:
        joined = str(self.packed.codes.data, "utf-32-le")
        spans = zip(*(column.tolist() for column in (self._places, *self.packed[1:])), strict=True)
        return (joined[start:end] if place < 0 else self._more[place] for place, start, end in spans)


def pack(texts: Sequence[str]) -> Packed:
    """Packs the first MAX_CHARACTERS of each text."""
    if type(texts) is PackedTexts:
        return texts.packed
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    if lengths.max(initial=0) > MAX_CHARACTERS:
        return pack([text[:MAX_CHARACTERS] for text in texts])
    ends = lengths.cumsum()
    return Packed(code_points("".join(texts)), ends - lengths, ends)


def pack_utf8(content: np.ndarray, offsets: np.ndarray) -> Packed:
    """As `pack`, where text t is the bytes from offsets[t] to offsets[t + 1]."""
    sizes = np.diff(offsets)
    posts = Packed(np.empty(sizes.clip(max=MAX_CHARACTERS).sum(), np.uint32), sizes, np.empty_like(sizes))
    _decode(read_only(content), offsets, posts)
    return posts


@kernel
def _decode(content: np.ndarray, offsets: np.ndarray, posts: Packed) -> None:
    count = 0
    for row in range(len(posts.starts)):
        at, end, posts.starts[row], limit = offsets[row], offsets[row + 1], count, count + MAX_CHARACTERS
        while at < end and count < limit:
            code = np.int64(content[uint64(at)])
            if code >= 0xC0:
                following = min(1 + (code >= 0xE0) + (code >= 0xF0), end - at - 1)
                code &= 0x3F >> following
                for _ in range(following):
                    at += 1
                    code = code << 6 | content[uint64(at)] & 0x3F
            posts.codes[uint64(count)] = code
            at, count = at + 1, count + 1
        posts.ends[row] = count


def code_points(text: str) -> np.ndarray:
    # numpy's strings are UTF-32, and it makes them several times faster than the codec does.
    return np.array([text]).view(np.uint32)[: len(text)]


@kernel
def _hash_each(codes: np.ndarray, starts: np.ndarray, ends: np.ndarray, keys: np.ndarray) -> None:
    for row in range(len(starts)):
        keys[row] = span_key(codes, starts[row], ends[row])
