"""Lets a kernel read bytes objects where they lie. Joining them would cost half as much as parsing them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gmcnn.compiled.jit import inlined
from gmcnn.compiled.lanes import address, prefetch_address

# Where CPython keeps the parts of a bytes object.
_TYPE_AT, _SIZE_AT, _CONTENT_AT = object.__basicsize__ - 8, object.__basicsize__, bytes.__basicsize__ - 1
_LINE_BYTES = 64


class Objects(NamedTuple):
    """The caller must keep the objects alive."""

    addresses: np.ndarray
    bytes_type: int

    @classmethod
    def of(cls, objects: Sequence[object]) -> "Objects":
        return cls(np.fromiter(map(id, objects), np.int64, len(objects)), id(bytes))


@inlined
def copy_object(objects: Objects, row: int, most: int, target: np.ndarray, place: int) -> int:
    """Returns its size: 0 for one of another type, or of over `most` bytes. It starts fetching the next."""
    last = len(objects.addresses) - 1
    size = _size_of(objects, row, most)
    _copy(target, place, objects.addresses[row] + _CONTENT_AT, size)
    following = min(row + 1, last)
    for at in range(0, _size_of(objects, following, most), _LINE_BYTES):
        _request(objects.addresses[following] + _CONTENT_AT + at)
    _request(objects.addresses[min(row + 3, last)] + _SIZE_AT)
    return size


@inlined
def _size_of(objects: Objects, row: int, most: int) -> int:
    if _number_at(objects.addresses[row] + _TYPE_AT) != objects.bytes_type:
        return 0
    size = _number_at(objects.addresses[row] + _SIZE_AT)
    return size if size <= most else 0


@intrinsic
def _number_at(_typing: Any, _address: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.load(builder.inttoptr(arguments[0], ir.IntType(64).as_pointer()))

    return types.int64(types.int64), generate


@intrinsic
def _request(_typing: Any, _address: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        prefetch_address(builder, builder.inttoptr(arguments[0], cgutils.voidptr_t))

    return types.void(types.int64), generate


@intrinsic
def _copy(_typing: Any, target: Any, _place: Any, _address: Any, _size: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        place = address(context, builder, signature, arguments, ir.IntType(8))
        cgutils.raw_memcpy(builder, place, builder.inttoptr(arguments[2], cgutils.voidptr_t), arguments[3], 1)

    return types.void(target, types.intp, types.int64, types.int64), generate
