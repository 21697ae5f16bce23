"""The scout's ops that make, move, gather and scatter elements."""

from typing import Any

import numpy as np


def _at(x: Any, subscripts: Any, axes: Any = None) -> Any:
    """A subscript of `x` that has these on `axes`, by default the leading ones."""
    chosen = dict(zip([axis % x.ndim for axis in axes or range(x.ndim)], subscripts))
    return tuple(chosen.get(axis, slice(None)) for axis in range(x.ndim))


def _slice(x: Any, a: Any) -> Any:
    return x[_at(x, map(slice, a.starts, a.ends, a.steps or [1] * len(a.starts)), a.axes)]


def _padded(x: Any, pads: Any, mode: str, **options: Any) -> Any:
    pairs = list(zip(pads[: x.ndim], pads[x.ndim :]))
    x = np.pad(x, np.maximum(pairs, 0), mode, **options) if pairs else x
    return x[tuple(slice(max(-i, 0), min(j, 0) or None) for i, j in pairs)]


def _gather(x: Any, index: Any, a: Any) -> Any:
    corner = [slice(None) if i == a.axis % x.ndim else slice(n) for i, n in enumerate(index.shape)]
    return np.take_along_axis(x[tuple(corner)], index, a.axis)


def _gather_nd(x: Any, indices: Any, a: Any) -> Any:
    batch = np.indices(indices.shape[:-1])[: getattr(a, "batch_dims", 0)]
    return x[(*batch, *np.moveaxis(indices, -1, 0))]


def _select(x: Any, index: Any, a: Any) -> Any:
    return x.take(index, a.axis)


def _index(x: Any, *indices: Any, a: Any) -> Any:
    return x[_at(x, indices, a.axes)]


def _scattered(x: Any, gather: Any, indices: Any, source: Any, a: Any, reduce: str) -> Any:
    """`source` lands where `gather` would take from."""
    places = gather(np.arange(x.size).reshape(x.shape), *indices, a=a)
    values, places, y = np.broadcast_to(source, places.shape).ravel(), places.ravel(), x.flatten()
    if reduce == "replace":
        y[places] = values
        return y
    counts = np.bincount(places, minlength=x.size) + 1
    if not getattr(a, "include_self", True):
        hit, first = np.unique(places, return_index=True)
        y[hit], counts[hit] = values[first], counts[hit] - 1
        places, values = np.delete(places, first), np.delete(values, first)
    by_name = {"max": np.maximum, "min": np.minimum, "mul": np.multiply}
    by_name.get(reduce, np.add).at(y, places, values)
    return y if reduce != "mean" else y / counts if y.dtype.kind == "f" else y // counts


def _scatter(x: Any, index: Any, source: Any, a: Any) -> Any:
    return _scattered(x, _gather, [index], source[tuple(map(slice, index.shape))], a, a.reduce)


def _assigned(x: Any, where: Any, source: Any) -> Any:
    y = x.copy()
    y[where] = source
    return y


def _masked_scatter(x: Any, mask: Any, source: Any, a: Any) -> Any:
    x, mask = np.broadcast_arrays(x, mask)
    return _assigned(x, mask, source.ravel()[: mask.sum()])


def _unfold(x: Any, a: Any) -> Any:
    starts = np.arange(0, x.shape[a.axis] - a.size + 1, a.step)
    windows = x.take(starts[:, None] + np.arange(a.size), a.axis)
    return np.moveaxis(windows, a.axis % x.ndim + 1, -1)


def _as_strided(x: Any, a: Any) -> Any:
    steps = np.ix_(*[np.arange(size) * stride for size, stride in zip(a.shape, a.strides)])
    return x.ravel()[a.offset + sum(steps)]


def _depth_to_space(x: Any, a: Any) -> Any:
    batch, _, height, width = x.shape
    if a.mode == "crd":
        return x.reshape(batch, -1, a.block, a.block, height, width).transpose(0, 1, 4, 2, 5, 3)
    return x.reshape(batch, a.block, a.block, -1, height, width).transpose(0, 3, 4, 1, 5, 2)


def _space_to_depth(x: Any, a: Any) -> Any:
    batch, channels, height, _ = x.shape
    blocks = x.reshape(batch, channels, height // a.block, a.block, -1, a.block)
    return blocks.transpose((0, 1, 3, 5, 2, 4) if a.mode == "crd" else (0, 3, 5, 1, 2, 4))


def _one_hot(indices: Any, a: Any) -> Any:
    places = np.where(indices < 0, indices + a.depth, indices)[..., None]
    return np.moveaxis(np.where(places == np.arange(a.depth), a.on, a.off), -1, a.axis)


def _relabelled(x: Any, a: Any) -> Any:
    return x  # every result is then given its shape


MOVEMENT: "dict[str, Any]" = {
    "reshape": _relabelled,
    "flatten": _relabelled,
    "squeeze": _relabelled,
    "unsqueeze": _relabelled,
    "expand": lambda x, a: np.broadcast_to(x, a.result_shape),
    "broadcast_with_dims": lambda x, sizes, a: np.broadcast_to(x, a.result_shape),
    "concat": lambda *xs, a: np.concatenate(xs, a.axis),
    "slice": _slice,
    "signed_slice": _slice,
    "transpose": lambda x, a: x.transpose(a.perm),
    "tile": lambda x, a: np.tile(x, a.repeats),
    "flip": lambda x, a: np.flip(x, a.axis),
    "roll": lambda x, a: np.roll(x, a.shifts, a.axes),
    "pad": lambda x, a: _padded(x, a.pads, "constant", constant_values=a.value),
    "border_pad": lambda x, a: _padded(x, a.pads, a.mode),
    "triangle": lambda x, a: (np.triu if a.half == "upper" else np.tril)(x, a.diagonal),
    "diagonal": lambda x, a: x.diagonal(a.offset, *a.axes),
    "repeat_interleave": lambda x, a: np.repeat(x, a.repeats, a.axis),
    "unfold": _unfold,
    "as_strided": _as_strided,
    "depth_to_space": _depth_to_space,
    "space_to_depth": _space_to_depth,
    "full": lambda a: np.full(a.result_shape, a.value),
    "about": lambda a: np.array(a.value, "float64"),
    "full_like": lambda x, a: np.full(x.shape, a.value),
    "eye_like": lambda x, a: np.eye(*x.shape, a.diagonal),
    "shape_of": lambda x, a: np.array(x.shape),
    "arange": lambda a: a.start + np.arange(a.result_shape[0]) * a.step,
    "one_hot": _one_hot,
    "nonzero": lambda x, a: np.argwhere(x),
    "embedding": lambda indices, table, a: table[indices],
    "index_select": _select,
    "index": _index,
    "take": lambda x, index, a: x.take(index),
    "gather": _gather,
    "gather_elements": _gather,
    "take_along_dim": lambda x, index, a: np.take_along_axis(x, index, a.axis),
    "gather_nd": _gather_nd,
    "scatter": _scatter,
    "scatter_elements": _scatter,
    "scatter_value": lambda x, index, a: _scattered(x, _gather, [index], a.value, a, "replace"),
    "scatter_nd": lambda x, index, source, a: _scattered(
        x, _gather_nd, [index], source, a, a.reduce
    ),
    "index_put": lambda x, source, *indices, a: _scattered(
        x, _index, indices, source, a, "sum" if a.accumulate else "replace"
    ),
    "index_add": lambda x, index, source, a: _scattered(x, _select, [index], source, a, "sum"),
    "index_reduce": lambda x, index, source, a: _scattered(
        x, _select, [index], source, a, a.reduce
    ),
    "index_copy": lambda x, index, source, a: _assigned(x, _at(x, [index], [a.axis]), source),
    "index_fill": lambda x, index, a: _assigned(x, _at(x, [index], [a.axis]), a.value),
    "slice_scatter": lambda x, source, a: _assigned(
        x, _at(x, [slice(a.start, a.end, a.step)], [a.axis]), source
    ),
    "masked_scatter": _masked_scatter,
}
