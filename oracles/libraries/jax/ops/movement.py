"""JAX's ops that make, reshape and rearrange arrays."""

from typing import Any

from shapefuzz.engine.graph.case import Sizes
from shapefuzz.engine.graph.dims import limits
from shapefuzz.engine.numerics.dtypes import DType
from shapefuzz.engine.ops.movement import Axes, Slice
from shapefuzz.oracles.base import Unsupported
from shapefuzz.oracles.codegen.expressions import Call, Entries, Operand, call, in_parts
from shapefuzz.oracles.codegen.program import listed, literal
from shapefuzz.oracles.libraries.jax.ops.phrases import scalar, subscript


def _slice(y: Operand, x: Operand, **attrs: Any) -> str:
    cuts = {}
    for axis, cut in Slice().cuts(x.rank, **attrs).items():
        start, (least, most) = cut.start, limits(x.shape[axis])
        if cut.step < 0 and start < -least:  # the op starts from the first element, unlike Python
            if least != most:
                raise Unsupported("a backward slice may start before an axis that varies")
            start = 0
        cuts[axis] = f"{start}:{cut.stop}" + f":{cut.step}" * (cut.step != 1)
    return f"{x}{subscript(x, cuts)}"


def _expand(y: Operand, x: Operand, *, shape: Sizes) -> str:
    sizes = (f"{x}.shape[{a}]" if n == -1 else n for a, n in enumerate(shape, -len(shape)))
    return f"jnp.broadcast_to({x}, [{listed(sizes)}])"


def _flatten(y: Operand, x: Operand, *, axis: int | None) -> str:
    if axis is None:
        return f"jnp.ravel({x})"
    return f"{x}.reshape(prod({x}.shape[:{axis}]), prod({x}.shape[{axis}:]))"


def _pad(y: Operand, x: Operand, *, pads: Sizes, value: float) -> Call:
    ends = list(zip(pads, pads[x.rank :]))
    if ends and min(pads) >= 0:
        return Call("jnp.pad", x, ends, constant_values=literal(x.dtype, value))
    return Call("lax.pad", x, scalar(x.dtype, value), [(*pair, 0) for pair in ends])


def _border_pad(y: Operand, x: Operand, *, pads: Sizes, mode: str) -> object:
    ends = list(zip(pads, pads[x.rank :]))
    crops = {
        axis: f"{max(-before, 0)}:{min(after, 0) or ''}"
        for axis, (before, after) in enumerate(ends)
        if min(before, after) < 0
    }
    widths = [(max(before, 0), max(after, 0)) for before, after in ends]
    kept = f"{x}{subscript(x, crops)}" if crops else x
    return Call("jnp.pad", kept, widths or 0, f'"{mode}"')


def _split(ys: object, x: Operand, *, sizes: Sizes, axis: int) -> Call:
    return Call("jnp.split", x, [sum(sizes[:i]) for i in range(1, len(sizes))], axis)


def _roll(y: Operand, x: Operand, *, shifts: Sizes, axes: Axes) -> Call:
    return Call("jnp.roll", x, shifts[0]) if axes is None else Call("jnp.roll", x, shifts, axes)


def _depth_to_space(y: Operand, x: Operand, *, block: int, mode: str) -> str:
    n, c, h, w = (f"{x}.shape[{axis}]" for axis in range(4))
    c = f"{c} // {block**2}"
    parts, order = (block, block, c), (0, 3, 4, 1, 5, 2)
    if mode == "crd":
        parts, order = (c, block, block), (0, 1, 4, 2, 5, 3)  # type: ignore[assignment]
    spread = f"{x}.reshape({listed([n, *parts, h, w])}).transpose{order}"
    return f"{spread}.reshape({n}, {c}, {h} * {block}, {w} * {block})"


def _space_to_depth(y: Operand, x: Operand, *, block: int, mode: str) -> str:
    n, c, h, w = (f"{x}.shape[{axis}]" for axis in range(4))
    h, w = f"{h} // {block}", f"{w} // {block}"
    order = (0, 1, 3, 5, 2, 4) if mode == "crd" else (0, 3, 5, 1, 2, 4)
    gathered = f"{x}.reshape({listed([n, c, h, block, w, block])}).transpose{order}"
    return f"{gathered}.reshape({n}, {c} * {block**2}, {h}, {w})"


def _arange(y: Operand, *, dtype: DType, **ends: float) -> Call:
    numbers = (dtype.store(ends[key]) for key in ("start", "end", "step"))
    return Call("jnp.arange", *numbers, f'"{dtype}"')


def _one_hot(y: Operand, index: Operand, *, depth: int, axis: int, **attrs: Any) -> Call:
    places = str(index)
    if not attrs["strict"] and index.dtype.min < 0:  # JAX has no class for a negative index
        places = f'jnp.where({index} < 0, {index}.astype("int64") + {depth}, {index})'
    if (attrs["on"], str(attrs["off"])) in ((1, "0"), (1, "0.0")):
        return Call("nn.one_hot", places, depth, axis=axis, dtype=f'"{y.dtype}"')
    hot = Call("nn.one_hot", places, depth, axis=axis, dtype="bool")
    return Call("jnp.where", hot, scalar(y.dtype, attrs["on"]), scalar(y.dtype, attrs["off"]))


ENTRIES: Entries = {
    "concat": lambda y, *xs, axis: f"jnp.concatenate([{listed(xs)}], {axis})",
    "stack": lambda y, *xs, axis: f"jnp.stack([{listed(xs)}], {axis})",
    "split": _split,
    "unbind": lambda ys, x, *, count, axis: f"jnp.unstack({x}, axis={axis})",
    "slice": _slice,
    "signed_slice": _slice,
    "select": lambda y, x, *, axis, index: f"{x}{subscript(x, {axis: index})}",
    "transpose": call("jnp.transpose", perm="axes"),
    "expand": _expand,
    "tile": call("jnp.tile", repeats="reps"),
    "flip": call("jnp.flip"),
    "pad": _pad,
    "border_pad": _border_pad,
    "triangle": lambda y, x, *, half, diagonal: f"jnp.tri{half[0]}({x}, {diagonal})",
    "reshape": lambda y, x, *, shape: f"jnp.reshape({x}, {shape})",
    "flatten": _flatten,
    "squeeze": call("jnp.squeeze"),
    "unsqueeze": call("jnp.expand_dims"),
    "copy": call("jnp.copy"),
    "diagonal": lambda y, x, *, axes, offset: Call("jnp.diagonal", x, offset, *axes),
    "roll": _roll,
    "repeat_interleave": call("jnp.repeat"),
    "bitcast": lambda y, x, *, to: f'{x}.view("{to}")',
    "depth_to_space": _depth_to_space,
    "space_to_depth": _space_to_depth,
    "shape_of": lambda y, x: f'jnp.array({x}.shape, "int64")',
    "full": lambda y, *, shape, value, dtype: (
        f'jnp.full({shape}, {literal(dtype, value)}, "{dtype}")'
    ),
    "full_like": lambda y, x, *, value, dtype: (
        f'jnp.full_like({x}, {literal(y.dtype, value)}, "{y.dtype}")'
    ),
    "eye_like": lambda y, x, *, diagonal, dtype: f'jnp.eye(*{x}.shape, {diagonal}, "{y.dtype}")',
    "arange": _arange,
    "one_hot": _one_hot,
    **in_parts("concatenate_cols"),
}
