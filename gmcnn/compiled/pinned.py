"""Hands a kernel many arrays for the price of one argument.

At every call numba works out each array's type and copies its address, shape and strides. With a hundred
arrays that takes far longer than tagging a post, so here it is done once, and the copy is kept.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic

from gmcnn.compiled.jit import kernel

_ROOM = 1 << 14  # Bytes. An array takes under 100.


class Pinned:
    """`call(None, copy, number)` runs the kernel. `unpin` turns its first two arguments into `value`."""

    def __init__(self, function: Any, value: tuple[Any, ...]) -> None:
        self._value, self.copy = value, np.empty(_ROOM, np.uint8)  # The arrays must outlive the copy.
        _pin(value, self.copy)
        self.call: Callable[..., Any] = function.compile(
            (types.TypeRef(numba.typeof(value)), numba.typeof(self.copy), types.int64)
        )


def _place(context: Any, builder: Any, kind: Any, array_kind: Any, array: Any) -> Any:
    stored = context.get_value_type(kind)
    assert context.get_abi_sizeof(stored) <= _ROOM
    return builder.bitcast(context.make_array(array_kind)(context, builder, array).data, stored.as_pointer())


@intrinsic
def _store(_typing: Any, value: Any, copy: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        builder.store(arguments[0], _place(context, builder, value, copy, arguments[1]), align=8)

    return types.void(value, copy), generate


@kernel
def _pin(value: Any, copy: np.ndarray) -> None:
    _store(value, copy)


@intrinsic
def unpin(_typing: Any, kind: Any, copy: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.load(_place(context, builder, kind.instance_type, copy, arguments[1]), align=8)

    return kind.instance_type(kind, copy), generate
