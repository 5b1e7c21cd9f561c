"""Explicit SIMD for Numba: sixteen numbers in one value, which LLVM maps to the processor's registers.

Numba's own vectoriser leaves loops this short alone. Arithmetic and comparisons work lane by lane.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba import extending, types
from numba.extending import models, overload, register_model

WIDTH = 16
# Callers leave out an intrinsic's first parameter, which Numba's own annotations do not say.
intrinsic: Any = extending.intrinsic


def compiled(function: Callable[..., Any], **options: Any) -> Any:
    """Compile without the GIL, keeping the machine code on disk if there is anywhere to write it."""
    try:
        return numba.njit(function, nogil=True, cache=True, **options)
    except RuntimeError:
        return numba.njit(function, nogil=True, **options)


class Lanes(types.Type):
    """Numba's type for WIDTH values of one scalar type."""

    def __init__(self, scalar: Any) -> None:
        self.scalar = scalar
        super().__init__(f"Lanes({scalar})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.scalar).get_value_type(), WIDTH))


def _address(context: Any, builder: Any, array_type: Any, array: Any, start: Any) -> Any:
    first = builder.gep(context.make_array(array_type)(context, builder, array).data, [start])
    return builder.bitcast(first, context.get_value_type(Lanes(array_type.dtype)).as_pointer())


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """WIDTH values from a contiguous array, beginning at flat position `start`. Bounds are not checked."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, *arguments), align=1)

    return Lanes(array.dtype)(array, types.intp), build


@intrinsic
def store(_: Any, array: Any, start: Any, values: Any) -> Any:
    """The inverse of `load`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, array, *arguments[:2]), align=1)
        return context.get_dummy_value()

    return types.none(array, types.intp, Lanes(array.dtype)), build


@intrinsic
def spread(_: Any, value: Any) -> Any:
    """One value in every lane."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        empty = context.get_value_type(signature.return_type)(ir.Undefined)
        first = builder.insert_element(empty, arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), WIDTH)(None))

    return Lanes(value)(value), build


@intrinsic
def where(_: Any, mask: Any, yes: Any, no: Any) -> Any:
    """`yes` in the lanes where `mask` holds, else `no`."""
    return yes(mask, yes, yes), lambda context, builder, signature, arguments: builder.select(*arguments)


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c, in one instruction and one rounding where the processor has that."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fadd(
            builder.fmul(*arguments[:2], flags=["contract"]), arguments[2], flags=["contract"]
        )

    return a(a, a, a), build


@intrinsic
def bits(_: Any, mask: Any) -> Any:
    """A mask as an integer, whose bit i is lane i."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.zext(builder.bitcast(arguments[0], ir.IntType(WIDTH)), ir.IntType(64))

    return types.int64(mask), build


def _lane_by_lane(function: Any, emit: Callable[[Any, Any, Any], Any], result: Any = None) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return (result or a)(a, a), lambda context, builder, signature, arguments: emit(builder, *arguments)

    @overload(function)
    def choose(a, b):  # type: ignore[no-untyped-def]  # Numba wants the same signature as the lambda's
        return (lambda a, b: apply(a, b)) if isinstance(a, Lanes) else None


def _comparison(symbol: str) -> Callable[[Any, Any, Any], Any]:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        whole = isinstance(a.type.element, ir.IntType)
        return (builder.icmp_signed if whole else builder.fcmp_ordered)(symbol, a, b)

    return emit


_lane_by_lane(operator.add, ir.IRBuilder.fadd)
_lane_by_lane(operator.sub, ir.IRBuilder.fsub)
_lane_by_lane(operator.mul, ir.IRBuilder.fmul)
_lane_by_lane(operator.truediv, ir.IRBuilder.fdiv)
_lane_by_lane(operator.and_, ir.IRBuilder.and_)
_lane_by_lane(operator.or_, ir.IRBuilder.or_)
_lane_by_lane(operator.lt, _comparison("<"), Lanes(types.boolean))
_lane_by_lane(operator.eq, _comparison("=="), Lanes(types.boolean))


@compiled
def squared_length(x: Any, y: Any, z: Any) -> Any:
    return x * x + y * y + z * z
