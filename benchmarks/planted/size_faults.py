"""Planted faults that show only at size, written without sight of the generator.

Each lies on a path that needs an operand or result of at least 3,000 elements.
"""

import random

import torch

from planted.helpers import overloads, positions
from planted.planting import fault

BLOCK = 4096
GRAIN = 32768  # ATen gives a loop to several threads only above this many elements.
TILE = 64


def is_threaded(x):
    return torch.get_num_threads() > 1 and x.numel() > GRAIN


def is_channels_last(x):
    return x.is_contiguous(memory_format=torch.channels_last) and not x.is_contiguous()


def length(x, axis):
    """The length of an axis, or of the flattened tensor if there is none."""
    return x.numel() if axis is None or x.dim() == 0 else x.size(axis)


def runs(x, axes):
    """A matrix with a row for each result of a reduction over these axes, or over all."""
    axes = sorted(axis % x.dim() for axis in axes or range(x.dim()))
    kept = x.dim() - len(axes)
    moved = x.movedim(axes, list(range(kept, x.dim()))).flatten(kept)
    return moved.reshape(-1, moved.size(-1))


def fill(result, values):
    return result.copy_(values.reshape(result.shape))


@fault("tail", "mul")
def mul_drops_tail_of_last_block(real, *args, **kwargs):
    """Past one block, the elements that do not fill a last vector of 16 are left at zero."""
    result = real(*args, **kwargs)
    if result.numel() > BLOCK and result.is_contiguous():
        result.view(-1)[result.numel() // 16 * 16 :] = 0
    return result


@fault("threads", "exp", "tanh", "sigmoid")
@overloads("default")
def activation_skips_remainder_of_threads(real, x):
    """Each thread takes numel // threads elements, and those left over keep the input's value."""
    result = real(x)
    if is_threaded(x):
        covered = x.numel() - x.numel() % torch.get_num_threads()
        result.copy_(torch.where(positions(x) < covered, result, x))
    return result


@fault("layout", "add", "sub")
@overloads("Tensor")
def add_takes_both_for_channels_last(real, x, other, **kwargs):
    """Beside a large channels-last operand, a contiguous one is read in the same order."""
    result = real(x, other, **kwargs)
    alike = torch.is_tensor(x) and torch.is_tensor(other) and x.shape == other.shape
    if alike and x.numel() > BLOCK and is_channels_last(x) and other.is_contiguous():
        result.copy_(real(x, other.as_strided(x.shape, x.stride()), **kwargs))
    return result


@fault("16-bit count", "maximum", "minimum")
@overloads("default")
def extremum_counts_strided_elements_in_16_bits(real, x, other):
    """The loop for strided or broadcast operands reads through a counter that wraps at 65,536."""
    result = real(x, other)
    dense = x.shape == other.shape and x.is_contiguous() and other.is_contiguous()
    if result.numel() > 2**16 and not dense:
        result.copy_(result.flatten()[positions(result) % 2**16])
    return result


@fault("lost block", "sum")
@overloads("default", "dim_IntList")
def sum_loses_unpaired_block(real, x, *args, **kwargs):
    """The sums of blocks are added in pairs, and the last of an odd number is lost."""
    result = real(x, *args, **kwargs)
    if x.numel() > BLOCK:
        rows = runs(x, args[0] if args else None)
        blocks = -(-rows.size(1) // 2048)
        if blocks > 1 and blocks % 2:
            fill(result, rows[:, : (blocks - 1) * 2048].sum(1, dtype=result.dtype))
    return result


@fault("precision", "mean")
@overloads("default", "dim")
def long_mean_accumulates_in_16_bits(real, x, *args, **kwargs):
    """A long mean of 16-bit floats adds the sum of each 64 to a total of the same dtype."""
    result = real(x, *args, **kwargs)
    if x.numel() > BLOCK and result.dtype in (torch.float16, torch.bfloat16):
        rows = runs(x, args[0] if args else None)
        if rows.size(1) > BLOCK:
            padded = torch.nn.functional.pad(rows.float(), (0, -rows.size(1) % 64))
            total = result.new_zeros(len(rows))
            for partial in padded.unflatten(1, (-1, 64)).sum(2).unbind(1):
                total += partial
            fill(result, total.float() / rows.size(1))
    return result


@fault("race", "amax", "amin")
@overloads("default")
def extreme_of_one_thread_is_overwritten(real, x, *args, **kwargs):
    """Threads sharing a long run merge without a lock: in half the calls, the first's is lost."""
    result = real(x, *args, **kwargs)
    if is_threaded(x) and random.random() < 0.5:
        rows = runs(x, args[0] if args else None)
        if rows.size(1) > GRAIN:
            fill(result, real(rows[:, rows.size(1) // torch.get_num_threads() :], [1]))
    return result


@fault("16-bit count", "argmax", "argmin")
@overloads("default")
def arg_extreme_holds_index_in_16_bits(real, x, *args, **kwargs):
    """The index of the best element so far is held in 16 bits."""
    return real(x, *args, **kwargs).bitwise_and_(2**16 - 1)


@fault("tile", "mm")
@overloads("default")
def mm_corner_tile_skips_last_product(real, a, b):
    """The tile that is cut short on both sides stops one step early along the inner axis."""
    result = real(a, b)
    rows, columns = (size % TILE for size in result.shape)
    if min(result.shape) > TILE and rows and columns:
        result[-rows:, -columns:] = real(a[-rows:, :-1], b[:-1, -columns:])
    return result


@fault("lost block", "bmm", "addmm")
@overloads("default")
def split_product_drops_remainder(real, *operands, **kwargs):
    """An inner axis of 512 or more is split in four equal parts, and the remainder is dropped."""
    result = real(*operands, **kwargs)
    *bias, a, b = operands
    inner = a.size(-1)
    if inner >= 512 and inner % 4 and max(a.numel(), b.numel()) > BLOCK:
        kept = inner - inner % 4
        result.copy_(real(*bias, a[..., :kept], b[..., :kept, :], **kwargs))
    return result


@fault("tile", "convolution")
@overloads("default")
def convolution_strip_lacks_halo(real, x, weight, bias, *geometry):
    """The last output column of each strip of 32 gets nothing from the kernel's last column."""
    result = real(x, weight, bias, *geometry)
    transposed = geometry[3]
    if x.numel() > BLOCK and not transposed and weight.size(-1) > 1 and result.size(-1) > 32:
        shortened = weight.clone()
        shortened[..., -1] = 0
        result[..., 31:-1:32] = real(x, shortened, bias, *geometry)[..., 31:-1:32]
    return result


@fault("layout", "convolution")
@overloads("default")
def channels_last_convolution_drops_channel_tail(real, x, weight, bias, *geometry):
    """The channels-last kernel takes input channels in eights, and omits those left over."""
    result = real(x, weight, bias, *geometry)
    groups = geometry[-1]
    if x.numel() > BLOCK and is_channels_last(x) and groups == 1 and x.size(1) > 8:
        whole = x.clone()
        whole[:, x.size(1) // 8 * 8 :] = 0
        result.copy_(real(whole, weight, bias, *geometry))
    return result


@fault("tile", "max_pool2d_with_indices")
@overloads("default")
def max_pool_last_band_starts_from_zero(real, x, *geometry):
    """Output rows go in bands of 16, and a last, shorter band starts its maxima from zero."""
    values, indices = real(x, *geometry)
    if x.numel() > BLOCK and values.size(-2) > 16:
        values[..., values.size(-2) // 16 * 16 :, :].clamp_(min=0)
    return values, indices


@fault("lost block", "native_layer_norm")
@overloads("default")
def layer_norm_merges_blocks_without_their_means(real, x, shape, weight, bias, eps):
    """The variance of a long row pools those of its blocks, and omits how their means differ."""
    results = real(x, shape, weight, bias, eps)
    rows = x.flatten(-len(shape))
    if rows.size(-1) > BLOCK and x.numel():
        rows = rows.double()
        within = torch.cat([b - b.mean(-1, True) for b in rows.split(BLOCK, -1)], -1)
        normal = (rows - rows.mean(-1, True)) * (within.square().mean(-1, True) + eps).rsqrt()
        scaled = normal.reshape(x.shape) * (1 if weight is None else weight)
        results[0].copy_(scaled + (0 if bias is None else bias))
    return results


@fault("lost block", "_softmax")
@overloads("default")
def long_softmax_does_not_rescale(real, x, axis, half_to_float):
    """When a later block raises the maximum, the sum so far is not scaled down to match."""
    result = real(x, axis, half_to_float)
    if length(x, axis) > BLOCK and x.numel():
        wide = x.double()
        peak, total = wide.new_tensor(torch.finfo(wide.dtype).min), 0
        for block in wide.split(BLOCK, axis):
            peak = torch.maximum(peak, block.amax(axis, True))
            total = total + (block - peak).exp().sum(axis, True)
        result.copy_((wide - peak).exp() / total)
    return result


@fault("lost block", "cumsum")
@overloads("default")
def cumsum_carries_only_previous_block(real, x, axis, **kwargs):
    """Each block of 2,048 starts from the sum of the block before it, not of all before it."""
    result = real(x, axis, **kwargs)
    for start in range(BLOCK, length(x, axis), 2048):
        size = min(2048, x.size(axis) - start)
        pair = real(x.narrow(axis, start - 2048, 2048 + size), axis, **kwargs)
        result.narrow(axis, start, size).copy_(pair.narrow(axis, 2048, size))
    return result


@fault("tail", "sort")
@overloads("default", "stable")
def sort_leaves_short_run_unmerged(real, x, *args, **kwargs):
    """After the full runs of 4,096, one under half as long is sorted but never merged."""
    values, indices = real(x, *args, **kwargs)
    axis = args[0] if args else kwargs.get("dim", -1)
    full, rest = divmod(length(x, axis), BLOCK)
    if full and 0 < rest < BLOCK // 2:
        merged, short = (real(run, *args, **kwargs) for run in x.split([full * BLOCK, rest], axis))
        values.copy_(torch.cat([merged[0], short[0]], axis))
        indices.copy_(torch.cat([merged[1], short[1] + full * BLOCK], axis))
    return values, indices


@fault("race", "scatter_add", "index_add")
@overloads("default")
def scatter_add_loses_contended_update(real, x, axis, index, source, **kwargs):
    """Without atomics, the second thread's first update is lost if the first has its target."""
    result = real(x, axis, index, source, **kwargs)
    along = axis if index.dim() > 1 else 0
    if is_threaded(source) and index.numel() and (half := length(index, along) // 2):
        contended = (index.narrow(along, 0, half) == index.narrow(along, half, 1)).any()
        if contended:
            kept = source.clone()
            kept.narrow(axis, half, 1).zero_()
            result.copy_(real(x, axis, index, kept, **kwargs))
    return result


@fault("tail", "index_select", "embedding")
@overloads("default")
def lookup_last_batch_has_stale_index(real, table, *args, **kwargs):
    """Indices are staged 256 at a time, and a short last batch is staged one short."""
    result = real(table, *args, **kwargs)
    place = 0 if torch.is_tensor(args[0]) else 1
    index = args[place]
    if result.numel() > BLOCK and index.numel() > 256 and index.numel() % 256:
        stale = index.flatten().clone()
        stale[-1] = stale[-257]
        changed = (*args[:place], stale.view(index.shape), *args[place + 1 :])
        result.copy_(real(table, *changed, **kwargs))
    return result


@fault("tile", "clone", "_to_copy")
@overloads("default")
def transposing_copy_leaves_corner_untransposed(real, x, **kwargs):
    """A copy that transposes does so in tiles of 32, and not within the ragged corner's square."""
    result = real(x, **kwargs)
    if x.numel() > BLOCK and x.dim() > 1 and min(x.shape[-2:]) > 32:
        side = min(size % 32 for size in x.shape[-2:])
        if side and x.stride(-2) == 1 and result.stride(-1) == 1:
            corner = result[..., -side:, -side:]
            corner.copy_(corner.mT.clone())
    return result
