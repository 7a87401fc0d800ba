"""The memory branch on a GPU: one Triton kernel lists each post's features; once sorted, one pools them.

The hashes repeat those of text.features and compiled.perfect_hash, as Triton cannot call numba.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from gmcnn.bundle import Bundle
from gmcnn.compiled import perfect_hash
from gmcnn.compiled.lanes import WORD_LANES
from gmcnn.engines.gpu_convolution import labels_at_once
from gmcnn.engines.tables import index_features, memory_entries
from gmcnn.text import features
from gmcnn.text.encoder import EDGE

_EDGE, _ROW, _INNER = map(tl.constexpr, (EDGE, WORD_LANES, features.MAX_INNER))
_FIRST, _LAST = map(tl.constexpr, (features.FIRST_CHARACTER, features.LAST_CHARACTER))
_WORD_PAIR, _CHARACTER_PAIR = map(tl.constexpr, (features.WORD_PAIR, features.CHARACTER_PAIR))
_EMPTY_KEY, _GOLDEN, _STIR = (
    tl.constexpr(int(number)) for number in (perfect_hash.EMPTY_KEY, perfect_hash.GOLDEN, perfect_hash.STIR)
)
_VALUE_BITS, _WORDS_AT_ONCE, _ENTRIES_AT_ONCE = map(tl.constexpr, (features.VALUE_BITS, 32, 64))
_VALUE_MASK = tl.constexpr((1 << features.VALUE_BITS) - 1)


class GpuMemory:
    def __init__(self, bundle: Bundle, device: torch.device) -> None:
        entries, weights = memory_entries(bundle)
        rows, pairs = index_features(features.word_rows(bundle.words), bundle.tensor("memory.keys"), entries)
        # torch has few operations on unsigned numbers, so these go as signed ones of the same bits.
        self._rows, self._pilots, self._slots = (
            torch.tensor(table.view(f"i{table.itemsize}"), device=device) for table in (rows, *pairs)
        )
        self._weights = torch.tensor(weights, device=device)

    def add_to(self, logits: Tensor, ids: Tensor, offsets: Tensor) -> None:
        (posts, labels), at_once = logits.shape, labels_at_once(logits.shape[1])
        # A row for each word, and one for the pair that ends each post.
        entries = torch.empty((len(ids) + posts, WORD_LANES), dtype=torch.int64, device=ids.device)
        _list_entries[(posts,)](
            ids, offsets, self._rows, self._pilots, self._slots, entries, len(self._pilots), len(self._slots)
        )
        # Each entry carries its post in its upper half, so one radix sort orders every post's entries.
        entries = entries.ravel().sort().values
        _pool_and_weigh[posts, triton.cdiv(labels, at_once)](
            entries, offsets, self._weights, logits, self._weights.shape[1], labels, at_once, num_warps=2
        )


@triton.jit
def _extend_key(key, code):  # type: ignore[no-untyped-def]
    mixed = (code.to(tl.uint64) ^ key) * _GOLDEN
    return mixed ^ (mixed >> 32)


@triton.jit
def _pair_entry(  # type: ignore[no-untyped-def]
    kind: tl.constexpr, first, second, pilots, slots, pilot_count: tl.constexpr, slot_count: tl.constexpr
):
    key = (_extend_key(_extend_key(_EMPTY_KEY, first * 8 + kind), second) & 0xFFFFFFFF) * _GOLDEN
    pilot = tl.load(pilots + ((key >> 32) * pilot_count >> 32).to(tl.int64)).to(tl.uint64) & 0xFFFF
    place = (((key ^ (pilot * _GOLDEN)) * _STIR) >> 32) * slot_count >> 32
    slot = tl.load(slots + place.to(tl.int64)).to(tl.uint64)
    return tl.where(slot >> 32 == key & 0xFFFFFFFF, slot.to(tl.int32), 0)


@triton.jit
def _list_entries(  # type: ignore[no-untyped-def]
    ids, offsets, rows, pilots, slots, entries, pilot_count: tl.constexpr, slot_count: tl.constexpr
):
    """One program a post. A row holds a word's own entries, then those of the pairs that end in it."""
    post = tl.program_id(0).to(tl.int64)
    start = tl.load(offsets + post)
    length = (tl.load(offsets + post + 1) - start).to(tl.int32)
    lane = tl.arange(0, _ROW)[None, :]
    done = 0
    while done <= length:
        at = done + tl.arange(0, _WORDS_AT_ONCE)
        word = tl.load(ids + start + at, mask=at < length, other=_EDGE)
        previous = tl.load(ids + start + at - 1, mask=(at > 0) & (at <= length), other=_EDGE)
        last, first = tl.load(rows + previous * _ROW + _LAST), tl.load(rows + word * _ROW + _FIRST)
        words = _pair_entry(_WORD_PAIR, previous, word, pilots, slots, pilot_count, slot_count)
        characters = _pair_entry(_CHARACTER_PAIR, last, first, pilots, slots, pilot_count, slot_count)
        row = tl.load(
            rows + word[:, None] * _ROW + lane, mask=(at < length)[:, None] & (lane < _INNER), other=0
        )
        row += tl.where(lane == _INNER, words[:, None], 0)
        row += tl.where((lane == _INNER + 1) & ((last != 0) & (first != 0))[:, None], characters[:, None], 0)
        stamped = (post << 32) + row.to(tl.int64)
        tl.store(entries + (start + post + at[:, None]) * _ROW + lane, stamped, mask=(at <= length)[:, None])
        done += _WORDS_AT_ONCE


@triton.jit
def _pool_and_weigh(  # type: ignore[no-untyped-def]
    entries, offsets, weights, logits, row_size: tl.constexpr, labels: tl.constexpr, at_once: tl.constexpr
):
    """One program a post. Its entries are sorted, so the last of each chunk is that chunk's maximum."""
    post = tl.program_id(0).to(tl.int64)
    start = tl.load(offsets + post)
    count = (tl.load(offsets + post + 1) - start + 1).to(tl.int32) * _ROW
    entries += (start + post) * _ROW
    label = tl.program_id(1) * at_once + tl.arange(0, at_once)
    totals, squares = tl.zeros([at_once], tl.float32), tl.zeros([_ENTRIES_AT_ONCE], tl.float32)
    done = 0
    while done < count:
        place = done + tl.arange(0, _ENTRIES_AT_ONCE)
        entry = tl.load(entries + place, mask=place < count, other=0)
        following = tl.load(entries + place + 1, mask=place + 1 < count, other=-1)
        chunk = (entry & 0xFFFFFFFF) >> _VALUE_BITS
        value = tl.where(following >> _VALUE_BITS == entry >> _VALUE_BITS, 0, entry & _VALUE_MASK)
        weight = tl.load(
            weights + chunk[:, None] * row_size + label[None, :],
            mask=(value > 0)[:, None] & (label < labels)[None, :],
            other=0.0,
        )
        totals += tl.sum(weight * value[:, None].to(tl.float32), axis=0)
        squares += (value * value).to(tl.float32)
        done += _ENTRIES_AT_ONCE
    own = logits + post * labels + label
    totals /= tl.sqrt(tl.maximum(tl.sum(squares, axis=0), 1.0))
    tl.store(own, tl.load(own, mask=label < labels) + totals, mask=label < labels)
