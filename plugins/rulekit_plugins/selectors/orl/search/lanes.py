"""A vector of 64-bit integers for kernels, with one candidate in each lane.

LLVM keeps it in registers and picks the instructions: `vpopcntq` with AVX-512, byte tables with AVX2,
`cnt` on Arm. It has `+ - * &`, and `<` and `>`, which give an integer with a bit for each lane.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16
"""Two AVX-512 registers or four of AVX2: enough to keep the processor busy, and few enough to stay in registers."""

Lanes: TypeAlias = Any
_Emit: TypeAlias = Callable[[Any, Any, Any], Any]  # a builder of instructions, and two vectors

_WORD = ir.IntType(64)
_VECTOR = ir.VectorType(_WORD, LANES)


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="Lanes")


class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


register_model(_LanesType)(_LanesModel)
_lanes = _LanesType()


def _spread(builder: Any, value: Any) -> Any:
    """A vector as it is, and a word copied into every lane."""
    if value.type == _VECTOR:
        return value
    first = builder.insert_element(_VECTOR(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)([0] * LANES))


def _generator(emit: _Emit) -> Callable[..., Any]:
    return lambda context, builder, signature, args: emit(builder, *(_spread(builder, arg) for arg in args))


def _signature(result: Any, left: Any, right: Any) -> Any:
    return result(*(_lanes if side == _lanes else types.int64 for side in (left, right)))


def _lanewise(emit: _Emit) -> Callable[[Any, Any], Any]:
    def define(typing_context: Any, left: Any, right: Any) -> Any:
        return _signature(_lanes, left, right), _generator(emit)

    function: Callable[[Any, Any], Any] = intrinsic(define)
    return function


def _define_operator(symbol: Any, emit: _Emit, result: Any = _lanes) -> None:
    """numba's `overload` would compile a function for each pair of operand types, where this writes instructions."""

    def typer(left, right):  # type: ignore[no-untyped-def]
        return _signature(result, left, right) if _lanes in (left, right) else None

    type_callable(symbol)(lambda typing_context: typer)
    for operands in (_lanes, _lanes), (_lanes, types.int64), (types.int64, _lanes):
        lower_builtin(symbol, *operands)(_generator(emit))


def _less(builder: Any, left: Any, right: Any) -> Any:
    return builder.zext(builder.bitcast(builder.icmp_signed("<", left, right), ir.IntType(LANES)), _WORD)


def _count_common(builder: Any, left: Any, right: Any) -> Any:
    count = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(_VECTOR, [_VECTOR]), f"llvm.ctpop.v{LANES}i64"
    )
    return builder.call(count, [builder.and_(left, right)])


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    start = context.make_array(kind)(context, builder, array).data
    return builder.gep(builder.bitcast(start, _VECTOR.as_pointer()), [index])


def _load(typing_context: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, *args), align=8)

    return _lanes(array, types.int64), emit


def _store(typing_context: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        target, position, vector = args
        builder.store(vector, _address(context, builder, array, target, position), align=8)

    return types.none(array, types.int64, _lanes), emit


def _zeros(typing_context: Any) -> Any:
    return _lanes(), lambda *_: _VECTOR([0] * LANES)


zeros: Callable[[], Any] = intrinsic(_zeros)
load: Callable[[Any, Any], Any] = intrinsic(_load)
"""Vector number `index` of a contiguous array, whatever its shape."""
store: Callable[[Any, int, Any], None] = intrinsic(_store)
common = _lanewise(_count_common)
"""In each lane, how many bits both operands have."""
larger = _lanewise(lambda builder, left, right: builder.select(builder.icmp_signed(">", left, right), left, right))
smaller = _lanewise(lambda builder, left, right: builder.select(builder.icmp_signed("<", left, right), left, right))

_define_operator(operator.add, ir.IRBuilder.add)
_define_operator(operator.sub, ir.IRBuilder.sub)
_define_operator(operator.mul, ir.IRBuilder.mul)
_define_operator(operator.and_, ir.IRBuilder.and_)
_define_operator(operator.lt, _less, types.int64)
_define_operator(operator.gt, lambda builder, left, right: _less(builder, right, left), types.int64)
