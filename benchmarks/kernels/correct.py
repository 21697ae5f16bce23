"""Hand-tiled kernels that are right, written without sight of the generator.

Like torch's own, they accumulate in float32, so a sum of squares or a dot product may overflow it.
"""

from math import inf

import steps
from declarations import (
    ATTENTION,
    CAUSAL_ATTENTION,
    LAYER_EPS,
    LAYER_NORM,
    MATMUL,
    RMS_EPS,
    RMS_NORM,
    SOFTMAX,
)

import shapefuzz


@shapefuzz.kernel(**SOFTMAX)
def softmax(x):
    return steps.softmax_over(x, steps.blocks(x, other=-inf))


@shapefuzz.kernel(**RMS_NORM)
def rms_norm(x, w):
    mean_square = steps.sum_of_squares(x) / x.size(-1)
    return steps.scale_rows(x, w, (mean_square + RMS_EPS).rsqrt())


@shapefuzz.kernel(**LAYER_NORM)
def layer_norm(x, w, b):
    mean = steps.row_mean(x)
    variance = steps.squared_deviations(x, mean) / x.size(-1)
    return steps.normalise_rows(x, w, b, mean, (variance + LAYER_EPS).rsqrt())


@shapefuzz.kernel(**MATMUL)
def matmul(a, b):
    return steps.tiled_product(a, b)


@shapefuzz.kernel(**ATTENTION)
def attention(q, k, v):
    return steps.attend(q, k, v)


@shapefuzz.kernel(**CAUSAL_ATTENTION)
def causal_attention(q, k, v):
    return steps.attend(q, k, v, visible=steps.earlier_key)
