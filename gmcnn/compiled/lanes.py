"""Fixed-width vectors for kernels.

A loop that numba vectorises by itself keeps its running values in memory and pays for a prologue
on every short row. These keep them in registers. LLVM lowers them to whatever the CPU has.
Positions index the array as if it were flat, and nothing is bounds-checked.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

SHORT_LANES = 64
WORD_LANES = 16


class _Lanes(types.Type):
    def __init__(self, element: ir.Type, count: int) -> None:
        self.vector = ir.VectorType(element, count)
        super().__init__(name=f"Lanes({element}x{count})")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, lanes.vector)


_SHORTS = _Lanes(ir.IntType(16), SHORT_LANES)
_WORDS = _Lanes(ir.IntType(32), WORD_LANES)


def aligned(array: np.ndarray) -> np.ndarray:
    """A copy that starts on a cache line, so that no load of its lanes straddles two."""
    room = np.empty(array.nbytes + 64, np.uint8)
    copy = room[-room.ctypes.data % 64 :][: array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def address(context: Any, builder: Any, signature: Any, arguments: Any, kind: ir.Type, first: int = 0) -> Any:
    """For an intrinsic whose arguments from `first` on are an array and a position in it."""
    array = context.make_array(signature.args[first])(context, builder, arguments[first])
    return builder.bitcast(builder.gep(array.data, [arguments[first + 1]]), kind.as_pointer())


@intrinsic
def load(_typing: Any, array: Any, _position: Any) -> Any:
    """The lanes that start at a position. Signed numbers double in width, so that rows can be added."""
    lanes = {types.int8: _SHORTS, types.int16: _WORDS, types.uint32: _WORDS}[array.dtype]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        stored = ir.VectorType(context.get_data_type(array.dtype), lanes.vector.count)
        value = builder.load(address(context, builder, signature, arguments, stored), align=1)
        return value if stored == lanes.vector else builder.sext(value, lanes.vector)

    return lanes(array, types.intp), generate


@intrinsic
def store(_typing: Any, array: Any, _position: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], address(context, builder, signature, arguments, lanes.vector), align=1)

    return types.void(array, types.intp, lanes), generate


@intrinsic
def prefetch(_typing: Any, array: Any, _position: Any) -> Any:
    """Asks for the cache line at a position, without waiting for it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        prefetch_address(builder, address(context, builder, signature, arguments, ir.IntType(8)))

    return types.void(array, types.intp), generate


def prefetch_address(builder: Any, place: Any) -> None:
    flag = ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [place.type, flag, flag, flag])
    function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
    builder.call(function, [place, flag(0), flag(2), flag(1)])  # For reading, into L2, as data.


@intrinsic
def lowest_shorts(_typing: Any) -> Any:
    return _SHORTS(), lambda *_: ir.Constant(_SHORTS.vector, [-(2**15)] * SHORT_LANES)


@intrinsic
def zero_words(_typing: Any) -> Any:
    return _WORDS(), lambda *_: ir.Constant(_WORDS.vector, None)


@intrinsic
def add(_typing: Any, left: Any, _right: Any) -> Any:
    return left(left, left), lambda _context, builder, _signature, pair: builder.add(*pair)


@intrinsic
def maximum(_typing: Any, _left: Any, _right: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, pair: Any) -> Any:
        return builder.select(builder.icmp_signed(">", *pair), *pair)

    return _SHORTS(_SHORTS, _SHORTS), generate
