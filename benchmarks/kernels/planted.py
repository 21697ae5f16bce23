"""The kernels of correct.py with one planted mistake each, written without sight of the generator.

The name of each starts with that of the correct kernel.
"""

from math import ceil, inf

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
from steps import BLOCK, TILE

import shapefuzz


@shapefuzz.kernel(**SOFTMAX)
def softmax_drops_tail(x):
    """The maximum and the sum leave out a partial block that follows full ones."""
    covered = max(x.size(-1) // BLOCK, 1) * BLOCK
    return steps.softmax_over(x, steps.blocks(x[:, :covered], other=-inf))


@shapefuzz.kernel(**SOFTMAX)
def softmax_does_not_subtract_maximum(x):
    """The exponentials overflow, or all vanish, far from zero."""
    total = steps.row_sum(block.exp() for block in steps.blocks(x, other=-inf))
    return steps.map_blocks(lambda block: block.exp() / total, x)


@shapefuzz.kernel(**SOFTMAX)
def softmax_does_not_rescale(x):
    """When a later block raises the maximum, the sum so far stays as it was."""

    def step(peak, scores):
        peak, _, weights = steps.online_step(peak, scores)
        return peak, 1.0, weights

    return steps.softmax_over(x, steps.blocks(x, other=-inf), step)


@shapefuzz.kernel(**SOFTMAX)
def softmax_masks_with_finite_value(x):
    """Lanes past the end hold -10,000, not -inf, and so count in a row that lies as low."""
    return steps.softmax_over(x, steps.blocks(x, other=-1e4))


@shapefuzz.kernel(**RMS_NORM)
def rms_norm_adds_eps_after_root(x, w):
    """Divides by sqrt(mean square) + eps."""
    mean_square = steps.sum_of_squares(x) / x.size(-1)
    return steps.scale_rows(x, w, 1 / (mean_square.sqrt() + RMS_EPS))


@shapefuzz.kernel(**RMS_NORM)
def rms_norm_squares_before_widening(x, w):
    """The squares are taken in the input's dtype, where float16 overflows from 256."""
    mean_square = steps.row_mean(x * x)
    return steps.scale_rows(x, w, (mean_square + RMS_EPS).rsqrt())


@shapefuzz.kernel(**RMS_NORM)
def rms_norm_ignores_column_stride(x, w):
    """Takes the elements of a row for adjacent."""
    # A stride of 0 is kept, since torch refuses a view that leaves the storage.
    x = x.as_strided(x.shape, (x.stride(0), min(x.stride(1), 1)))
    mean_square = steps.sum_of_squares(x) / x.size(-1)
    return steps.scale_rows(x, w, (mean_square + RMS_EPS).rsqrt())


@shapefuzz.kernel(**RMS_NORM)
def rms_norm_divides_by_padded_length(x, w):
    """The mean is over the length rounded up to a vector of 8."""
    mean_square = steps.sum_of_squares(x) / (ceil(x.size(-1) / 8) * 8)
    return steps.scale_rows(x, w, (mean_square + RMS_EPS).rsqrt())


@shapefuzz.kernel(**LAYER_NORM)
def layer_norm_has_unbiased_variance(x, w, b):
    """Divides by n - 1."""
    mean = steps.row_mean(x)
    variance = steps.squared_deviations(x, mean) / max(x.size(-1) - 1, 1)
    return steps.normalise_rows(x, w, b, mean, (variance + LAYER_EPS).rsqrt())


@shapefuzz.kernel(**LAYER_NORM)
def layer_norm_counts_padding(x, w, b):
    """Lanes past the end are not masked once centred, so each adds the square of the mean."""
    mean = steps.row_mean(x)
    variance = steps.row_sum((block - mean).square() for block in steps.blocks(x)) / x.size(-1)
    return steps.normalise_rows(x, w, b, mean, (variance + LAYER_EPS).rsqrt())


@shapefuzz.kernel(**LAYER_NORM)
def layer_norm_weighs_blocks_equally(x, w, b):
    """The mean is that of the blocks' means, though the last block may be shorter."""
    means = [steps.row_mean(block) for block in x.split(BLOCK, -1)]
    mean = sum(means) / len(means)
    variance = steps.squared_deviations(x, mean) / x.size(-1)
    return steps.normalise_rows(x, w, b, mean, (variance + LAYER_EPS).rsqrt())


@shapefuzz.kernel(**LAYER_NORM)
def layer_norm_takes_eps_for_floor(x, w, b):
    """Uses max(variance, eps) in place of their sum."""
    mean = steps.row_mean(x)
    variance = steps.squared_deviations(x, mean) / x.size(-1)
    return steps.normalise_rows(x, w, b, mean, variance.clamp(min=LAYER_EPS).rsqrt())


@shapefuzz.kernel(**MATMUL)
def matmul_has_wrong_corner_tile(a, b):
    """Past the first row and column, a tile cut short on both sides loses its last product."""

    def compute(a, b, row, column):
        if row and column and row + TILE > a.size(0) and column + TILE > b.size(1):
            a, b = a[:, :-1], b[:-1]
        return steps.product_tile(a, b, row, column)

    return steps.tiled_product(a, b, compute)


@shapefuzz.kernel(**MATMUL)
def matmul_drops_inner_tail(a, b):
    """A partial tile of the inner axis is left out if it follows full ones."""
    covered = max(a.size(1) // TILE, 1) * TILE
    return steps.tiled_product(a[:, :covered], b[:covered])


@shapefuzz.kernel(**MATMUL)
def matmul_accumulates_in_input_dtype(a, b):
    """With 16-bit inputs, the accumulator is rounded to 16 bits after each tile."""

    def compute(a, b, row, column):
        total = a.new_zeros(TILE, TILE)
        for partial in steps.tile_products(a, b, row, column):
            total += partial
        return total

    return steps.tiled_product(a, b, compute)


@shapefuzz.kernel(**MATMUL)
def matmul_misorders_last_group(a, b):
    """Tiles go in groups of four rows. A short last group is taken for full, so some are missed."""

    def schedule(rows, columns):
        down, across = ceil(rows / TILE), ceil(columns / TILE)
        height = min(down, 4)
        for program in range(down * across):
            group, place = divmod(program, height * across)
            yield (group * height + place % height) * TILE, place // height * TILE

    return steps.tiled_product(a, b, schedule=schedule)


@shapefuzz.kernel(**ATTENTION)
def attention_does_not_rescale_output(q, k, v):
    """When a later tile raises the maximum, the sum is rescaled and the output is not."""
    return steps.attend(q, k, v, merge=lambda output, rescale, update: output + update)


@shapefuzz.kernel(**ATTENTION)
def attention_sees_one_key_past_end(q, k, v):
    """The bounds mask is off by one, so a key of zeros from the padding takes a share."""
    return steps.attend(q, k, v, visible=lambda query, key, keys: key <= keys)


@shapefuzz.kernel(**ATTENTION)
def attention_scales_by_padded_width(q, k, v):
    """The scale comes from the head's width rounded up to a power of two."""
    width = 1 << (q.size(-1) - 1).bit_length()
    return steps.attend(q, k, v, scale=width**-0.5)


@shapefuzz.kernel(**CAUSAL_ATTENTION)
def causal_attention_stops_one_key_early(q, k, v):
    """The loop over keys ends before the last query's tile if that query is alone in it."""
    covered = max(ceil((q.size(-2) - 1) / TILE), 1) * TILE
    return steps.attend(q, k[..., :covered, :], v[..., :covered, :], visible=steps.earlier_key)
