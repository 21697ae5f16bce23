"""A Triton softmax with a common mistake, and its fix.

    shapefuzz run --kernel examples/triton_softmax.py --cases 100

Triton's blocks are a power of two long, so a row of any other length is padded as it is loaded. The
first kernel pads with 0, and each of those zeros then takes a share of the probability. A test on
rows of 1,024 passes. shapefuzz shrinks the failure to a row of 3.
"""

import torch
import triton
import triton.language as tl

import shapefuzz


@triton.jit
def softmax_of_a_row(x, y, n, PADDING: tl.constexpr, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    places, inside = tl.program_id(0) * n + columns, columns < n
    row = tl.load(x + places, mask=inside, other=PADDING).to(tl.float32)
    powers = tl.exp(row - tl.max(row, 0))
    tl.store(y + places, powers / tl.sum(powers, 0), mask=inside)


def launch(x, padding):
    y, (rows, n) = torch.empty_like(x), x.shape
    softmax_of_a_row[(rows,)](x, y, n, PADDING=padding, BLOCK=triton.next_power_of_2(n))
    return y


declared = shapefuzz.kernel(
    reference=lambda x: torch.softmax(x, -1),
    inputs={"x": "rows n"},
    dtypes=["float32", "float16"],
    dims={"rows": (1, 16), "n": (1, 4096)},
    contiguous=True,
    device="cuda" if torch.cuda.is_available() else "cpu",
)


@declared
def softmax_padded_with_zero(x):
    return launch(x, 0.0)


@declared
def softmax(x):
    return launch(x, float("-inf"))
