"""ONNX's windows, and its reading of bits as another dtype."""

from shapefuzz.engine.numerics.dtypes import INT64, DType
from shapefuzz.oracles.base import Unsupported
from shapefuzz.oracles.codegen.expressions import Call, Entries, Operand
from shapefuzz.oracles.onnx.ops.phrases import TYPE_CODES, Since, scalar
from shapefuzz.oracles.onnx.ops.shapes import counting, permuted, size_of, with_new_axes


def _unfold(y: Operand, x: Operand, *, axis: int, size: int, step: int) -> object:
    end = Call("Sub", size_of(x, axis), scalar(INT64, size - 1))
    starts = Call("Range", scalar(INT64, 0), end, scalar(INT64, step))
    places = Call("Add", with_new_axes(starts, [1]), counting(scalar(INT64, size)))
    inner = axis % x.rank + 1
    order = [a for a in range(y.rank) if a != inner] + [inner]
    return permuted(Call("Gather", x, places, axis=axis), order)


def _bitcast(y: Operand, x: Operand, *, to: DType) -> Since:
    if to.size != x.dtype.size:
        raise Unsupported("ONNX's BitCast keeps the size of an element")
    return Since(26, Call("BitCast", x, to=TYPE_CODES[to.name]))


ENTRIES: Entries = {"unfold": _unfold, "bitcast": _bitcast}
