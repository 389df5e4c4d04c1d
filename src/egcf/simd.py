"""Whole table rows as vector registers, for the Numba kernels.

`rows(table)` puts a table's width into its type, so Numba compiles and caches a kernel for each width. In a
kernel, `load(table, n)` is then one LLVM vector, `+`, `-` and `*` work on it lane by lane, and running sums
stay in registers. Nothing depends on the compiler choosing to vectorise a loop.
"""

import math
import operator
from collections.abc import Callable
from contextlib import suppress
from functools import partial, wraps
from threading import Lock
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, overload, register_model

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_LINE = 64
_FLAGS = ("reassoc", "contract", "nsz")
_turn = Lock()

# Callers do not pass an intrinsic's first argument, which Numba's own annotations overlook.
intrinsic: Callable[..., Any] = numba.extending.intrinsic


def compiled(function: Callable[..., Any], **options: Any) -> Any:
    """Cached beside the source, or else in the user's cache folder."""
    made: Any = numba.njit(function, error_model="numpy", **options)
    with suppress(RuntimeError):  # Neither place can be written.
        made.enable_caching()
    return made


def kernel(function: Callable[..., Any] | None = None, *, fastmath: bool = False) -> Any:
    """Compiles a multi-threaded kernel. One runs at a time: without OpenMP, Numba ends the process if two do."""
    if function is None:
        return partial(kernel, fastmath=fastmath)
    made = compiled(function, parallel=True, nogil=True, fastmath=fastmath)

    @wraps(function)
    def call(*arguments: Any) -> Any:
        with _turn:
            return made(*arguments)

    return call


def empty(*shape: int) -> np.ndarray:
    """A float32 array that starts on a cache line. It is NumPy's, which asks for huge pages as PyTorch does not."""
    size = math.prod(shape)
    memory = np.empty(size + _LINE // 4, np.float32)
    return memory[-memory.ctypes.data % _LINE // 4 :][:size].reshape(shape)


def fixed(array: np.ndarray) -> np.ndarray:
    """A view that cannot be written, as a mapped file's arrays are. Numba would compile again for the other kind."""
    view = array.view()
    view.flags.writeable = False
    return view


def rows(table: np.ndarray) -> np.ndarray:
    """A view of a contiguous array with one element for each row of its last axis.

    It is of float32, or of int16 that holds the bits of bfloat16, which `load` widens and `stream` rounds.
    """
    name = "narrow" if table.dtype == np.int16 else "row"
    return table.view(np.dtype([(name, table.dtype, (table.shape[-1],))]))[..., 0]


class _Row(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Row{width}")


@register_model(_Row)
class _RowModel(models.PrimitiveModel):
    def __init__(self, manager: Any, row: _Row) -> None:
        super().__init__(manager, row, ir.VectorType(_FLOAT, row.width))


def _row_of(table: Any) -> _Row:
    return _Row(table.dtype.size // (2 if _is_narrow(table) else 4))


def _is_narrow(table: Any) -> bool:
    return "narrow" in table.dtype.fields


def _lanes(bits: int, width: int, value: int = 0) -> Any:
    return ir.Constant(ir.VectorType(ir.IntType(bits), width), [value] * width)


def _element(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    table_type, index_type = signature.args[:2]
    table = context.make_array(table_type)(context, builder, arguments[0])
    index = context.cast(builder, arguments[1], index_type, types.intp)
    return cgutils.get_item_pointer(context, builder, table_type, table, [index])


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    table = signature.args[0]
    row = _lanes(16, _row_of(table).width).type if _is_narrow(table) else context.get_value_type(_row_of(table))
    return builder.bitcast(_element(context, builder, signature, arguments), row.as_pointer())


@intrinsic
def load(_: Any, table: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if not _is_narrow(table):
            return builder.load(_address(context, builder, signature, arguments), align=4)
        shift = _lanes(32, _row_of(table).width, 16)
        bits = builder.zext(builder.load(_address(context, builder, signature, arguments), align=2), shift.type)
        return builder.bitcast(builder.shl(bits, shift), context.get_value_type(signature.return_type))

    return _row_of(table)(table, index), generate


@intrinsic
def store(_: Any, table: Any, index: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return types.void(table, index, row), generate


@intrinsic
def stream(_: Any, table: Any, index: Any, row: Any) -> Any:
    """`store`, past the caches, into a table from `empty`.

    A plain store first takes the line from every core that holds its old value, which between dies is slow.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        align, value = math.gcd(table.dtype.size, _LINE), arguments[2]
        if _is_narrow(table):
            half, shift = _lanes(32, row.width, 1 << 15), _lanes(32, row.width, 16)
            bits = builder.lshr(builder.add(builder.bitcast(value, half.type), half), shift)
            value = builder.trunc(bits, _lanes(16, row.width).type)
        write = builder.store(value, _address(context, builder, signature, arguments), align=align)
        if align >= 16:
            write.set_metadata("nontemporal", builder.module.add_metadata([_INT(1)]))

    return types.void(table, index, row), generate


@intrinsic
def prefetch(_: Any, table: Any, index: Any) -> Any:
    """Starts bringing a row, or a number, into the cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.bitcast(_element(context, builder, signature, arguments), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT, _INT, _INT])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for line in range(0, context.get_abi_sizeof(context.get_data_type(table.dtype)), _LINE):
            builder.call(fetch, [builder.gep(first, [_INT(line)]), _INT(0), _INT(3), _INT(1)])

    return types.void(table, index), generate


@intrinsic
def zero_row(_: Any, table: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return ir.Constant(context.get_value_type(signature.return_type), None)

    return _row_of(table)(table), generate


@intrinsic
def total(_: Any, row: Any) -> Any:
    """The sum of a row's lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(_FLOAT, [_FLOAT, arguments[0].type])
        add = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.fadd.v{row.width}f32")
        return builder.call(add, [_FLOAT(0.0), arguments[0]], fastmath=_FLAGS)

    return types.float32(row), generate


@intrinsic
def reaches(_: Any, row: Any, bar: Any) -> Any:
    """Whether any lane is at least `bar`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = builder.fcmp_ordered(">=", arguments[0], _broadcast(context, builder, arguments[1], bar, row))
        bits = ir.IntType(row.width)
        return builder.icmp_unsigned("!=", builder.bitcast(lanes, bits), bits(0))

    return types.boolean(row, bar), generate


def _broadcast(context: Any, builder: Any, number: Any, kind: Any, row: _Row) -> Any:
    number = context.cast(builder, number, kind, types.float32)
    first = builder.insert_element(ir.Constant(context.get_value_type(row), None), number, _INT(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(_INT, row.width), None))


def _lanewise(instruction: str, *operators: Any) -> None:
    """Gives rows an operator; a number on the left is spread over the lanes."""

    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            first, second = arguments
            if not isinstance(left, _Row):
                first = _broadcast(context, builder, first, left, right)
            return getattr(builder, instruction)(first, second, flags=_FLAGS)

        return right(left, right), generate

    def choose(left: Any, right: Any) -> Any:
        def call(left: Any, right: Any) -> Any:
            return apply(left, right)

        return call if isinstance(right, _Row) else None

    for symbol in operators:
        overload(symbol, strict=False)(choose)


_lanewise("fadd", operator.add, operator.iadd)
_lanewise("fsub", operator.sub)
_lanewise("fmul", operator.mul)
