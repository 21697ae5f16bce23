"""JAX's gathers, and its scatters through `x.at`."""

from collections.abc import Sequence
from typing import Any

from shapefuzz.engine.graph.dims import must_match, without
from shapefuzz.engine.ops.combining import REPLACE
from shapefuzz.engine.ops.movement import Axes
from shapefuzz.oracles.base import Unsupported
from shapefuzz.oracles.codegen.expressions import Call, Entries, Operand, call, in_parts
from shapefuzz.oracles.codegen.program import listed
from shapefuzz.oracles.libraries.jax.ops.phrases import scalar, subscript

_METHODS = {REPLACE: "set", "add": "add", "mul": "multiply", "max": "max", "min": "min"}


def _updated(
    x: Operand, places: str, source: object, reduce: str = REPLACE, include_self: bool = True
) -> str:
    if reduce not in _METHODS or not (include_self or reduce == REPLACE):
        raise Unsupported("a scatter takes no mean, and always includes the old value")
    return f"{x}.at{places}.{_METHODS[reduce]}({source})"


def _cropped(x: Operand, index: Operand, but: int | None = None) -> str:
    """`x` within the shape of `index`."""
    axes = (a for a in range(x.rank) if a != but)
    larger = [a for a in axes if not must_match(x.shape[a : a + 1], index.shape[a : a + 1])]
    return f"{x}{subscript(x, {a: f':{index}.shape[{a}]' for a in larger})}" if larger else str(x)


def _gather(y: Operand, x: Operand, index: Operand, *, axis: int) -> Call:
    return Call("jnp.take_along_axis", _cropped(x, index, axis % x.rank), index, axis)


def _coordinates(index: Operand, axis: int) -> str:
    return f"jnp.arange({index}.shape[{axis}])[:{', None' * (index.rank - 1 - axis)}]"


def _scatter(
    y: Operand, x: Operand, index: Operand, *source: Operand, axis: int, **attrs: Any
) -> object:
    axis %= x.rank
    new = _cropped(source[0], index) if source else scalar(x.dtype, attrs.pop("value"))
    is_whole = must_match(without(x.shape, axis), without(index.shape, axis))
    if is_whole and attrs.get("reduce", REPLACE) == REPLACE:
        return Call("jnp.put_along_axis", x, index, new, axis, inplace=False)
    places = (index if a == axis else _coordinates(index, a) for a in range(x.rank))
    return _updated(x, f"[{listed(places)}]", new, **attrs)


def _by_axes(x: Operand, indices: Sequence[Operand], axes: Axes) -> str:
    return subscript(x, dict(zip(axes or range(len(indices)), indices)))


def _by_columns(indices: Operand, batch_dims: int = 0) -> str:
    depth: Any = indices.shape[-1]
    column = Operand(indices.name, indices.dtype, indices.shape[:-1])
    batches = [_coordinates(column, axis) for axis in range(batch_dims)]
    return f"[{listed(batches + [f'{indices}[..., {i}]' for i in range(depth)])}]"


def _slices(
    y: Operand, x: Operand, index: Operand, source: Operand, *, axis: int, **how: Any
) -> str:
    return _updated(x, subscript(x, {axis: index}), source, **how)


def _slice_scatter(y: Operand, x: Operand, source: Operand, *, axis: int, **cut: Any) -> str:
    bounds = f"{cut['start']}:{'' if cut['end'] is None else cut['end']}:{cut['step']}"
    return _updated(x, subscript(x, {axis: bounds}), source)


ENTRIES: Entries = {
    "embedding": lambda y, indices, table: f"jnp.take({table}, {indices}, axis=0)",
    "embedding/subscript": lambda y, indices, table: f"{table}[{indices}]",
    "index_select": call("jnp.take"),
    "index_select/subscript": lambda y, x, index, *, axis: f"{x}{subscript(x, {axis: index})}",
    "take": call("jnp.take"),
    "take_along_dim": call("jnp.take_along_axis"),
    "gather": _gather,
    "gather_elements": _gather,
    "gather_nd": lambda y, x, indices, *, batch_dims: f"{x}{_by_columns(indices, batch_dims)}",
    "index": lambda y, x, *indices, axes: f"{x}{_by_axes(x, indices, axes)}",
    "scatter": _scatter,
    "scatter_elements": _scatter,
    "scatter_value": _scatter,
    "scatter_nd": lambda y, x, indices, source, *, reduce: _updated(
        x, _by_columns(indices), source, reduce
    ),
    "index_put": lambda y, x, source, *indices, axes, accumulate: _updated(
        x, _by_axes(x, indices, axes), source, "add" if accumulate else REPLACE
    ),
    "index_add": lambda y, *xs, axis: _slices(y, *xs, axis=axis, reduce="add"),
    "index_copy": _slices,
    "index_reduce": _slices,
    "index_fill": lambda y, x, index, *, axis, value: _updated(
        x, subscript(x, {axis: index}), scalar(x.dtype, value)
    ),
    "slice_scatter": _slice_scatter,
    "select_scatter": lambda y, x, source, *, axis, index: _updated(
        x, subscript(x, {axis: index}), source
    ),
    "masked_scatter": lambda y, x, mask, source: (
        f"jnp.place(*jnp.broadcast_arrays({x}, {mask}), {source}, inplace=False)"
    ),
    "nonzero": call("jnp.argwhere"),
    **in_parts("masked_fill"),
}
