"""The steps that the kernels are made of. All are correct, and all compute in float32.

As in Triton, a load has a fixed size and fills the lanes past the end with a given value, and a
store is masked. Rows, batches and heads, which a GPU would run in parallel, are not looped over.
"""

from itertools import product
from math import inf

import torch
import torch.nn.functional as F

BLOCK = 1024
TILE = 64


def load_block(x, start, other=0.0):
    block = x[..., start : start + BLOCK].float()
    return F.pad(block, (0, BLOCK - block.size(-1)), value=other)


def blocks(x, other=0.0):
    return (load_block(x, start, other) for start in range(0, x.size(-1), BLOCK))


def map_blocks(function, x, *vectors):
    out = x.new_empty(x.shape)
    for start in range(0, x.size(-1), BLOCK):
        target = out[:, start : start + BLOCK]
        values = function(*(load_block(operand, start) for operand in (x, *vectors)))
        target.copy_(values[:, : target.size(-1)])
    return out


def load_tile(x, row, column=0, width=TILE):
    tile = x[..., row : row + TILE, column : column + width].float()
    return F.pad(tile, (0, width - tile.size(-1), 0, TILE - tile.size(-2)))


def store_tile(out, row, column, tile):
    target = out[..., row : row + TILE, column : column + tile.size(-1)]
    target.copy_(tile[..., : target.size(-2), : target.size(-1)])


def row_sum(terms):
    return sum(terms).sum(-1, keepdim=True)


def online_step(peak, scores):
    """The new maximum, the factor that brings earlier sums to it, and the block's exponentials."""
    new_peak = torch.maximum(peak, scores.amax(-1, keepdim=True))
    # While all is masked, subtracting the maximum would give NaN.
    shift = torch.where(new_peak == -inf, 0.0, new_peak)
    return new_peak, (peak - shift).exp(), (scores - shift).exp()


def softmax_over(x, loaded, step=online_step):
    """The softmax of `x`, with the maximum and the sum taken over the loaded blocks."""
    peak, total = torch.tensor(-inf), 0.0
    for block in loaded:
        peak, rescale, weights = step(peak, block)
        total = total * rescale + weights.sum(-1, keepdim=True)
    return map_blocks(lambda block: (block - peak).exp() / total, x)


def sum_of_squares(x):
    return row_sum(block * block for block in blocks(x))


def scale_rows(x, w, rstd):
    return map_blocks(lambda block, weight: block * rstd * weight, x, w)


def row_mean(x):
    return row_sum(blocks(x)) / x.size(-1)


def squared_deviations(x, mean):
    total = 0.0
    for start in range(0, x.size(-1), BLOCK):
        inside = start + torch.arange(BLOCK) < x.size(-1)
        total = total + torch.where(inside, load_block(x, start) - mean, 0.0).square()
    return total.sum(-1, keepdim=True)


def normalise_rows(x, w, b, mean, rstd):
    return map_blocks(lambda block, weight, bias: (block - mean) * rstd * weight + bias, x, w, b)


def tile_products(a, b, row, column):
    for inner in range(0, a.size(1), TILE):
        yield load_tile(a, row, inner) @ load_tile(b, inner, column)


def product_tile(a, b, row, column):
    return sum(tile_products(a, b, row, column), torch.zeros(TILE, TILE))


def every_tile(rows, columns):
    return product(range(0, rows, TILE), range(0, columns, TILE))


def tiled_product(a, b, compute=product_tile, schedule=every_tile):
    out = a.new_empty(a.size(0), b.size(1))
    for row, column in schedule(*out.shape):
        store_tile(out, row, column, compute(a, b, row, column))
    return out


def any_key(query, key, keys):
    return key < keys


def earlier_key(query, key, keys):
    return (key <= query) & (key < keys)


def accumulate(output, rescale, update):
    return output * rescale + update


def attend(q, k, v, visible=any_key, scale=None, merge=accumulate):
    """Attention a tile of queries at a time, with an online softmax over the tiles of keys."""
    d, keys, lanes = q.size(-1), k.size(-2), torch.arange(TILE)
    scale = d**-0.5 if scale is None else scale
    out = q.new_empty(q.shape)
    for row in range(0, q.size(-2), TILE):
        queries = load_tile(q, row, width=d)
        peak, total, output = torch.tensor(-inf), 0.0, 0.0
        for start in range(0, keys, TILE):
            mask = visible(row + lanes[:, None], start + lanes, keys)
            if not mask.any():
                break
            scores = queries @ load_tile(k, start, width=d).mT * scale
            peak, rescale, weights = online_step(peak, scores.masked_fill(~mask, -inf))
            total = total * rescale + weights.sum(-1, keepdim=True)
            output = merge(output, rescale, weights @ load_tile(v, start, width=d))
        # As in torch, a query whose scores are all -inf attends to nothing.
        store_tile(out, row, 0, output / torch.where(total == 0, 1.0, total))
    return out
