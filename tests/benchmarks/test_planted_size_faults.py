"""Witnesses for the catalogue `size`. Each takes a size, and is called large and small."""

import random

import pytest
import torch
from planted.planting import all_faults, planted
from torch.nn import functional as F

SMALL = 7


def noise(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


def rising(n):
    return torch.linspace(1, 2, n)


def image(n):
    return noise(1, 9, n, n).contiguous(memory_format=torch.channels_last)


WITNESSES = {
    "mul_drops_tail_of_last_block": (4097, lambda n: noise(n) * 2),
    "activation_skips_remainder_of_threads": (32769, lambda n: noise(n).exp()),
    "add_takes_both_for_channels_last": (24, lambda n: image(n) + noise(1, 9, n, n)),
    "extremum_counts_strided_elements_in_16_bits": (257, lambda n: noise(n, n).maximum(noise(n))),
    "sum_loses_unpaired_block": (4097, lambda n: noise(n, 2).sum(0)),
    "long_mean_accumulates_in_16_bits": (40000, lambda n: rising(n).bfloat16().mean()),
    "extreme_of_one_thread_is_overwritten": (32769, lambda n: rising(n).amin()),
    "arg_extreme_holds_index_in_16_bits": (65537, lambda n: rising(n).argmax()),
    "mm_corner_tile_skips_last_product": (65, lambda n: noise(n, 3) @ noise(3, n)),
    "split_product_drops_remainder": (513, lambda n: noise(2, 4, n) @ noise(2, n, 4)),
    "convolution_strip_lacks_halo": (
        24,
        lambda n: F.conv2d(noise(1, 1, n, 8 * n), noise(1, 1, 3, 3)),
    ),
    "channels_last_convolution_drops_channel_tail": (
        24,
        lambda n: F.conv2d(image(n), noise(2, 9, 3, 3)),
    ),
    "max_pool_last_band_starts_from_zero": (66, lambda n: F.max_pool2d(noise(1, n, n) - 2, 2)),
    "layer_norm_merges_blocks_without_their_means": (5000, lambda n: F.layer_norm(rising(n), (n,))),
    "long_softmax_does_not_rescale": (5000, lambda n: rising(n).softmax(0)),
    "cumsum_carries_only_previous_block": (4097, lambda n: rising(n).cumsum(0)),
    "sort_leaves_short_run_unmerged": (4100, lambda n: noise(n).sort().values),
    "scatter_add_loses_contended_update": (
        32769,
        lambda n: torch.zeros(2).scatter_add(0, torch.arange(n) % 2, noise(n)),
    ),
    "lookup_last_batch_has_stale_index": (
        257,
        lambda n: F.embedding(torch.arange(n), noise(n, 16)),
    ),
    "transposing_copy_leaves_corner_untransposed": (67, lambda n: noise(n, n).T.contiguous()),
}
NEED_THREADS = [name for name, fault in all_faults().items() if fault.kind in ("race", "threads")]


@pytest.fixture(autouse=True)
def two_threads_and_a_lost_race(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    monkeypatch.setattr(random, "random", lambda: 0.0)


def is_changed(name, size):
    witness = WITNESSES[name][1]
    expected = witness(size)
    with planted(name):
        return not torch.equal(witness(size), expected)


@pytest.mark.parametrize("name", WITNESSES)
def test_fault_shows_only_at_size(name):
    assert is_changed(name, WITNESSES[name][0])
    assert not is_changed(name, SMALL)


@pytest.mark.parametrize("name", NEED_THREADS)
def test_fault_of_threads_does_not_show_on_one(name, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    assert not is_changed(name, WITNESSES[name][0])


def test_every_fault_has_a_witness():
    assert {f.name for f in all_faults().values() if f.catalogue == "size"} == set(WITNESSES)
