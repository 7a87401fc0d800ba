"""Fixed-width vectors for kernels.

A loop that numba vectorises by itself keeps its running values in memory and pays for a prologue
on every short row. These keep them in registers. LLVM lowers them to whatever the CPU has.
Positions index the array as if it were flat, and nothing is bounds-checked.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

SHORT_LANES = 64
FLOAT_LANES = 8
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
_FLOATS = _Lanes(ir.FloatType(), FLOAT_LANES)
_WORDS = _Lanes(ir.IntType(32), WORD_LANES)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, vector: ir.Type) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), vector.as_pointer())


@intrinsic
def load(_typing: Any, array: Any, _position: Any) -> Any:
    """The lanes that start at a position. int8 widens to int16, so that rows can be added."""
    lanes = {types.int8: _SHORTS, types.float32: _FLOATS, types.uint32: _WORDS}[array.dtype]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        stored = ir.VectorType(context.get_data_type(array.dtype), lanes.vector.count)
        value = builder.load(_address(context, builder, signature, arguments, stored), align=1)
        return value if stored == lanes.vector else builder.sext(value, lanes.vector)

    return lanes(array, types.intp), generate


@intrinsic
def store(_typing: Any, array: Any, _position: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments, lanes.vector), align=1)

    return types.void(array, types.intp, lanes), generate


@intrinsic
def prefetch(_typing: Any, array: Any, _position: Any) -> Any:
    """Asks for the cache line at a position, without waiting for it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments, ir.IntType(8))
        flag = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
        builder.call(function, [address, flag(0), flag(2), flag(1)])  # For reading, into L2, as data.

    return types.void(array, types.intp), generate


@intrinsic
def lowest_shorts(_typing: Any) -> Any:
    return _SHORTS(), lambda *_: ir.Constant(_SHORTS.vector, [-(2**15)] * SHORT_LANES)


@intrinsic
def zero_floats(_typing: Any) -> Any:
    return _FLOATS(), lambda *_: ir.Constant(_FLOATS.vector, None)


@intrinsic
def add(_typing: Any, _left: Any, _right: Any) -> Any:
    return _SHORTS(_SHORTS, _SHORTS), lambda _context, builder, _signature, pair: builder.add(*pair)


@intrinsic
def maximum(_typing: Any, _left: Any, _right: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, pair: Any) -> Any:
        return builder.select(builder.icmp_signed(">", *pair), *pair)

    return _SHORTS(_SHORTS, _SHORTS), generate


@intrinsic
def add_scaled(_typing: Any, _total: Any, _row: Any, _factor: Any) -> Any:
    """total + row * factor."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        total, row, factor = arguments
        factors = ir.Constant(_FLOATS.vector, None)
        for lane in range(FLOAT_LANES):
            factors = builder.insert_element(factors, factor, ir.IntType(32)(lane))
        return builder.fadd(total, builder.fmul(row, factors))

    return _FLOATS(_FLOATS, _FLOATS, types.float32), generate
