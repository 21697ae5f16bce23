"""The scout's ops on images. `a.along` gives each axis's taps, stride, dilation and two pads."""

from functools import reduce
from itertools import product
from typing import Any

import numpy as np


def _taps(a: Any, counts: Any) -> Any:
    """For each tap, the subscript of what it meets in a padded image, over `counts` windows."""
    lines = [
        [slice(tap * gap, tap * gap + (count - 1) * stride + 1, stride) for tap in range(taps)]
        for (taps, stride, gap, _, _), count in zip(a.along, counts)
    ]
    return [(Ellipsis, *line) for line in product(*lines)]


def _framed(x: Any, a: Any, value: Any, beyond: Any) -> Any:
    """With its pads, and then what a last window may overhang."""
    pads = [(0, 0)] * 2 + [axis[3:] for axis in a.along]
    more = [(0, 0)] * 2 + [(0, axis[1]) for axis in a.along]
    x = np.pad(x, pads, "constant", constant_values=value)
    return np.pad(x, more, "constant", constant_values=beyond)


def _counts(a: Any, sizes: Any) -> Any:
    pairs = zip(a.along, sizes)
    return [(i + n + j - gap * (taps - 1) - 1) // step + 1 for (taps, step, gap, i, j), n in pairs]


def _met(x: Any, a: Any, value: Any, beyond: Any, counts: Any = None) -> Any:
    framed = _framed(x, a, value, beyond)
    return (framed[tap] for tap in _taps(a, counts or a.result_shape[2:]))


def _biased(y: Any, b: Any, a: Any) -> Any:
    y = y.reshape(a.result_shape)
    return y + b[0].reshape([-1] + [1] * (y.ndim - 2)) if b else y


def _conv(x: Any, w: Any, *b: Any, a: Any) -> Any:
    grouped = w.reshape(a.groups, len(w) // a.groups, w.shape[1], -1)
    filters = np.ascontiguousarray(np.moveaxis(grouped, -1, 0))
    times = np.multiply if w.shape[1] == 1 else np.matmul
    met = (part.reshape(len(x), a.groups, w.shape[1], -1) for part in _met(x, a, 0, 0))
    return _biased(reduce(np.add, map(times, filters, met)), b, a)


def _added_back(parts: Any, counts: Any, a: Any) -> Any:
    """The image to which each tap's part is added."""
    sizes = a.result_shape[2:]
    spans = [
        (n - 1) * step + (taps - 1) * gap + 1 for (taps, step, gap, *_), n in zip(a.along, counts)
    ]
    ends = [axis[3] + size for axis, size in zip(a.along, sizes)]
    y = np.zeros((*a.result_shape[:2], *map(max, spans, ends)))
    for tap, part in zip(_taps(a, counts), parts):
        y[tap] += part.reshape(*y.shape[:2], *counts)
    return y[(Ellipsis, *[slice(axis[3], end) for axis, end in zip(a.along, ends)])]


def _conv_transpose(x: Any, w: Any, *b: Any, a: Any) -> Any:
    grouped = w.reshape(a.groups, len(w) // a.groups, w.shape[1], -1)
    filters = np.ascontiguousarray(grouped.transpose(3, 0, 2, 1))
    data = np.ascontiguousarray(x).reshape(len(x), a.groups, len(w) // a.groups, -1)
    return _biased(_added_back((tap @ data for tap in filters), x.shape[2:], a), b, a)


def _col2im(x: Any, a: Any) -> Any:
    parts = np.moveaxis(x.reshape(*a.result_shape[:2], -1, x.shape[-1]), 2, 0)
    return _added_back(parts, _counts(a, a.sizes), a)


def _max_pool(x: Any, a: Any) -> Any:
    return reduce(np.maximum, _met(x.astype("float64"), a, -np.inf, -np.inf))


def _argmax_pool(x: Any, a: Any) -> Any:
    area = x.shape[2:]
    within = np.arange(x[0, 0].size)
    within = within.reshape(area[::-1]).T if a.numbering == "flat_by_columns" else within
    channels = np.arange(len(x) * x.shape[1]) * within.size * (a.numbering != "channel")
    numbers = (channels[:, None] + within.ravel()).reshape(x.shape)
    top, found = _max_pool(x, a), np.full(a.result_shape, -1)
    for part, places in zip(_met(x, a, 0, 0), _met(numbers, a, -1, -1)):
        found = np.where((found < 0) & ((part == top) | (part != part)), places, found)
    return found


def _avg_pool(x: Any, a: Any) -> Any:
    counts = sum(_met(np.ones((1, 1, *x.shape[2:])), a, int(a.counts_pads), 0))
    return sum(_met(x, a, 0, 0)) / (a.divisor or counts)


def _adaptive(function: Any, averages: bool) -> Any:
    def pool(x: Any, a: Any) -> Any:
        for axis, count in enumerate(a.result_shape[2:], 2):
            size, numbers = x.shape[axis], np.arange(count)
            starts, ends = numbers * size // count, -(-(numbers + 1) * size // count)
            longer = np.concatenate([x, x.take([0], axis)], axis)
            x = function.reduceat(longer, np.stack([starts, ends], 1).ravel(), axis)
            x = x.take(2 * numbers, axis)
            if averages:
                x = x / (ends - starts).reshape([-1] + [1] * (x.ndim - 1 - axis))
        return x

    return pool


def _resample(x: Any, a: Any) -> Any:
    x, longest = np.moveaxis(x, a.axis, -1), max(map(len, a.taps))
    taps = np.array([own + [(own[0][0], 0)] * (longest - len(own)) for own in a.taps])
    places, weights = taps[..., 0].astype("int64"), taps[..., 1]
    y = sum(x[..., places[:, i]] * weights[:, i] for i in range(longest))
    return np.moveaxis(np.where(places[:, 0] < 0, a.outside, y), -1, a.axis)


WINDOWS: "dict[str, Any]" = {
    "conv": _conv,
    "conv_transpose": _conv_transpose,
    "im2col": lambda x, a: np.stack(list(_met(x, a, 0, 0, _counts(a, x.shape[2:]))), 2),
    "col2im": _col2im,
    "max_pool": _max_pool,
    "argmax_pool": _argmax_pool,
    "avg_pool": _avg_pool,
    "adaptive_avg_pool": _adaptive(np.add, True),
    "adaptive_max_pool": _adaptive(np.maximum, False),
    "resample": _resample,
}
