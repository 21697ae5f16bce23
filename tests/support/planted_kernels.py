"""Small kernels for the tests of `shapefuzz.kernel`. Those not named `right_...` are planted."""

import ctypes

import torch

import shapefuzz

VECTOR = {"reference": lambda x: x + x, "inputs": {"x": "n"}, "dims": {"n": (1, 5000)}}
DENSE_VECTOR = {**VECTOR, "contiguous": True}


@shapefuzz.kernel(**VECTOR)
def drops_its_tail(x):
    y, end = torch.empty(len(x)), len(x) if len(x) <= 1024 else len(x) // 1024 * 1024
    y[:end] = x[:end] + x[:end]
    return y


@shapefuzz.kernel(**VECTOR)
def ignores_strides(x):
    return 2 * x.as_strided(x.shape, (1,))


@shapefuzz.kernel(**{**DENSE_VECTOR, "reference": lambda x: x.max()})
def reads_past_the_end(x):
    return x.as_strided((len(x) + 1,), (1,)).max()


@shapefuzz.kernel(**DENSE_VECTOR)
def writes_past_its_input(x):
    x.as_strided((len(x) + 1,), (1,))[-1] = 0
    return x + x


@shapefuzz.kernel(**DENSE_VECTOR)
def writes_past_its_output(x):
    y = torch.empty_like(x)
    ctypes.memset(y.data_ptr(), 0, y.nbytes + 4)
    return y.copy_(x + x)


@shapefuzz.kernel(**VECTOR)
def changes_its_input(x):
    return x.add_(x) if x.is_contiguous() else x + x


@shapefuzz.kernel(**VECTOR)
def crashes(x):
    return ctypes.string_at(0) if len(x) > 16 else x + x


@shapefuzz.kernel(**VECTOR)
def returns_nothing(x):
    return None


@shapefuzz.kernel(**VECTOR)
def has_three_faults(x):
    y = x + x
    if len(x) > 1024:
        y[1024:] = 5
    if len(x) > 1 and x.stride(0) > 1:
        y[1] += 1
    return torch.where(x.abs() > 1000, 0, y)


SUM = {"reference": lambda x: x.sum(), "inputs": {"x": "n"}, "dtypes": ["float16"]}
SUM |= {"dims": {"n": (1, 600)}, "values": {"x": (0, 4)}}


def add_in_float16(x):
    return sum(x[1:], x[0].clone())


adds_in_float16 = shapefuzz.kernel(**SUM)(add_in_float16)
right_to_add_in_float16 = shapefuzz.kernel(**SUM, narrow_sums=True, reason="atomics")(
    add_in_float16
)
ROUGH = {**VECTOR, "values": {"x": (1, 2)}}
is_rough = shapefuzz.kernel(**ROUGH)(lambda x: x * 2.000002)
right_to_be_rough = shapefuzz.kernel(**ROUGH, ulp=20, reason="a table")(lambda x: x * 2.000002)


class _Square(torch.autograd.Function):
    @staticmethod
    def forward(context, x, slope):
        context.slopes = slope * x
        return x * x

    @staticmethod
    def backward(context, dy):
        return dy * context.slopes, None


SQUARE = {**VECTOR, "reference": lambda x: x * x, "gradient": True}
has_a_wrong_gradient = shapefuzz.kernel(**SQUARE)(lambda x: _Square.apply(x, 3))
right_gradient = shapefuzz.kernel(**SQUARE)(lambda x: _Square.apply(x, 2))


@shapefuzz.kernel(
    reference=lambda table, rows, mask: (table[rows].masked_fill(mask, 0), rows + 1),
    inputs={"table": "size 2*width", "rows": "*batch", "mask": "*batch 1"},
    input_dtypes={"rows": "int64", "mask": torch.bool},
    dims={"size": (1, 100), "width": (1, 64), "batch": (0, 9)},
    multiples={"width": 8},
    values={"table": (-0.5, 0.5)},
    contiguous=["table"],
)
def right_lookup(table, rows, mask):
    assert table.is_contiguous()
    assert table.shape[1] % 16 == 0
    assert table.abs().max() <= 0.5
    return torch.where(mask, 0, torch.nn.functional.embedding(rows, table)), rows + 1


@torch.library.custom_op("planted::double", mutates_args=())
def _double(x: torch.Tensor) -> torch.Tensor:
    return x + x if len(x) % 8 != 7 else x.clone()


custom_op = shapefuzz.kernel(**VECTOR)(_double)
right_though_compiled = shapefuzz.kernel(**DENSE_VECTOR)(
    torch.compile(
        lambda x: torch.zeros_like(x) + 2 * x, backend="eager", dynamic=True, fullgraph=True
    )
)
right_to_ignore_an_input = shapefuzz.kernel(
    reference=lambda x, w: x + w.floor() * 0,
    inputs={"x": "n", "w": "n"},
    dims={"n": (1, 40)},
    values={"w": (-1, 1)},
    gradient=True,
)(lambda x, w: x.clone())
right_one_hot = shapefuzz.kernel(
    reference=lambda t: torch.nn.functional.one_hot(t, 5), inputs={"t": "n"}, dtypes=["int64"]
)(lambda t: (t[:, None] == torch.arange(5)).long())
