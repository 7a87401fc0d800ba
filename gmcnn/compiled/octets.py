"""Reads, searches and copies bytes many at a time. Arrays need SPARE_BYTES after their content."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from gmcnn.compiled.jit import inlined
from gmcnn.compiled.lanes import address

BLOCK_BYTES = 64
SPARE_BYTES = 2 * BLOCK_BYTES

_BLOCK = ir.VectorType(ir.IntType(8), BLOCK_BYTES)


@intrinsic
def eight_bytes(_typing: Any, array: Any, _position: Any) -> Any:
    """As one number, with the first byte lowest."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(address(context, builder, signature, arguments, ir.IntType(64)), align=1)

    return types.int64(array, types.intp), generate


@intrinsic
def lowest_bit(_typing: Any, _number: Any) -> Any:
    """Its place, or 64 if no bit is set."""
    return types.int64(types.int64), lambda _context, builder, _signature, number: builder.cttz(
        number[0], ir.IntType(1)(0)
    )


@intrinsic
def bit_count(_typing: Any, _number: Any) -> Any:
    return types.int64(types.int64), lambda _context, builder, _signature, number: builder.ctpop(number[0])


@intrinsic
def bytes_within(_typing: Any, array: Any, _position: Any, _lowest: Any, _highest: Any) -> Any:
    """A bit for each byte of the block at a position, set if the byte is from `lowest` to `highest`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def spread(byte: Any) -> Any:
            first = builder.insert_element(ir.Constant(_BLOCK, None), byte, ir.IntType(32)(0))
            lanes = ir.Constant(ir.VectorType(ir.IntType(32), BLOCK_BYTES), None)
            return builder.shuffle_vector(first, first, lanes)

        block = builder.load(address(context, builder, signature, arguments, _BLOCK), align=1)
        lowest, highest = map(spread, arguments[2:])
        is_within = builder.icmp_unsigned("<=", builder.sub(block, lowest), builder.sub(highest, lowest))
        return builder.bitcast(is_within, ir.IntType(BLOCK_BYTES))

    return types.int64(array, types.intp, types.uint8, types.uint8), generate


@intrinsic
def _copy_block(_typing: Any, source: Any, _start: Any, target: Any, _place: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        block = builder.load(address(context, builder, signature, arguments, _BLOCK), align=1)
        builder.store(block, address(context, builder, signature, arguments, _BLOCK, first=2), align=1)

    return types.void(source, types.intp, target, types.intp), generate


@intrinsic
def widen_block(_typing: Any, source: Any, _start: Any, target: Any, _place: Any) -> Any:
    """Copies a block of bytes into an array of uint32."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        block = builder.load(address(context, builder, signature, arguments, _BLOCK), align=1)
        wide = builder.zext(block, ir.VectorType(ir.IntType(32), BLOCK_BYTES))
        builder.store(wide, address(context, builder, signature, arguments, wide.type, first=2), align=1)

    return types.void(source, types.intp, target, types.intp), generate


@inlined
def append(source: np.ndarray, start: int, end: int, target: np.ndarray, size: int) -> int:
    """Returns the target's new size. It copies whole blocks, so the bytes after that are spoilt."""
    _copy_block(source, start, target, size)
    done = BLOCK_BYTES
    while done < end - start:
        _copy_block(source, start + done, target, size + done)
        done += BLOCK_BYTES
    return size + end - start
