"""NVIDIA's documented arithmetic, emulated in NumPy, passes on a GPU and nowhere else."""

import os

import numpy as np
import pytest
from driving import case, node, tensor

from shapefuzz.oracles.judging.trial import Trial
from shapefuzz.oracles.spec import oracle_from

EAGER, COMPILED = "torch:cuda", "torch:compile,device=cuda"
PROVIDER = "onnxruntime,provider=CUDAExecutionProvider"
LEAST = np.float32(2.0**-126)
KERNELS = """import shapefuzz, torch
for name in ("exp", "sigmoid", "floor", "softmax"):
    reference = (lambda x: x.softmax(1)) if name == "softmax" else getattr(torch, name)
    for device in ("cpu", "cuda"):
        declared = shapefuzz.kernel(reference=reference, inputs={"x": "rows n"}, device=device)
        globals()[f"{name}_on_{device}"] = declared(reference)
"""


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    (path := tmp_path_factory.mktemp("kernels") / "declared.py").write_text(KERNELS)
    return path


def passes(spec, op, operands, result, **attributes):
    names = [f"x{i}" for i in range(len(operands))]
    inputs = [tensor(n, x.dtype.name, [*x.shape], x.tolist()) for n, x in zip(names, operands)]
    trial = Trial(oracle_from(spec), case(inputs, [node("y", op, *names, **attributes)]))
    [expected] = trial.expectations
    seen = zip(expected, [*operands, result], strict=True)
    run = [(x.dtype.name, x.shape, x.ravel()[e.probes].tobytes()) for e, x in seen]
    return not trial.judge([run]).failed


def flushed(x):
    return np.where(abs(x) < LEAST, np.copysign(0, x), x).astype(x.dtype)


def off_by(ulp, exact):
    return (exact.astype(np.float32).view(np.int32) + ulp).view(np.float32)


def fast_exp(x, ulp):
    """mul.f32 and ex2.approx.f32, which errs by up to 2 ULP."""
    return off_by(ulp, np.exp2((x * np.float32(np.log2(np.e))).astype(np.float64)))


def fast_sigmoid(x, ulp):
    """Its div.full.f32 errs by up to 2 ULP too."""
    return off_by(-ulp, 1 / (1 + fast_exp(-x, ulp)).astype(np.float64))


def spread(lo, hi):
    return np.random.default_rng(0).uniform(lo, hi, (1000, 2)).astype(np.float32)


@pytest.mark.parametrize("ulp", [-2, 2])
def test_tritons_sigmoid(kernels, ulp):
    x = spread(-87, 20)
    y = fast_sigmoid(x, ulp)
    specs = [COMPILED, f"{kernels}::sigmoid_on_cuda", EAGER, "torch:compile"]
    assert [passes(spec, "sigmoid", [x], y) for spec in specs] == [True, True, False, False]


def test_tritons_sigmoid_must_still_be_close_on_ordinary_values():
    x = spread(-2, 2)
    assert not passes(COMPILED, "sigmoid", [x], off_by(14, 1 / (1 + np.exp(-x.astype(float)))))


@pytest.mark.parametrize("ulp", [-2, 2])
def test_tritons_exp_is_for_kernels_alone_since_inductor_takes_libdevices(kernels, ulp):
    x = spread(-87, 88)
    specs = [f"{kernels}::exp_on_cuda", f"{kernels}::exp_on_cpu", COMPILED]
    assert [passes(spec, "exp", [x], fast_exp(x, ulp)) for spec in specs] == [True, False, False]


@pytest.mark.parametrize("ulp", [-2, 2])
def test_a_softmax_by_tritons_exp_needs_no_more(kernels, ulp):
    x = spread(-43, 43)[:300]
    powers = fast_exp(x - x.max(1, keepdims=True), ulp)
    y = off_by(ulp, powers / powers.sum(1, keepdims=True).astype(np.float64))
    assert passes(f"{kernels}::softmax_on_cuda", "softmax", [x], y, axis=1)


@pytest.mark.parametrize("op", ["floor", "ceil"])
def test_inductors_floor_and_ceil_take_a_subnormal_float32_for_zero(op):
    x, rounded = np.float32([-1e-40, 1e-40, -LEAST, LEAST]), getattr(np, op)
    specs = [COMPILED, EAGER, "torch:compile"]
    assert [passes(spec, op, [x], rounded(flushed(x))) for spec in specs] == [True, False, False]
    assert passes(COMPILED, op, [x], rounded(x))
    assert not passes(COMPILED, op, [x], np.zeros(4, np.float32))
    assert not passes(COMPILED, op, [np.float64([-1e-310, 1e-310])], np.zeros(2))


@pytest.mark.parametrize(
    "op, attributes", [("index_add", {}), ("scatter_elements", {"reduce": "add"})]
)
@pytest.mark.parametrize("terms", [[0.5, 0.25, 0], [1.5, -1.25, 0], [1.5, -1.25, 2]])
def test_an_atomic_add_flushes_its_operands_and_its_result(op, attributes, terms):
    total, terms = np.zeros(1, np.float32), np.float32(terms) * LEAST
    operands = [total, np.zeros(3, np.int64), terms]
    for term in terms:
        total = flushed(flushed(total) + flushed(term))
    specs = [EAGER, COMPILED, PROVIDER, "torch", "onnxruntime"]
    verdicts = [passes(spec, op, operands, total, **attributes) for spec in specs]
    assert verdicts == [True, True, True, False, False]


def test_a_sum_may_flush_only_where_it_is_atomic():
    x, zero = np.float32([[1e-40], [1e-40]]), np.zeros(1, np.float32)
    assert [passes(spec, "sum", [x], zero, axis=0) for spec in (PROVIDER, EAGER)] == [True, False]


def test_tf32_is_no_excuse_since_it_is_switched_off():
    a = np.float32([[1 + 2**-12]])
    assert not any(passes(s, "matmul", [a, a], np.float32([[1]])) for s in (EAGER, PROVIDER))


def test_onnx_runtime_switches_tf32_off_before_any_session(monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    exec("\n".join(oracle_from("onnxruntime").runtime), runtime := {})
    runtime["start"]("CPUExecutionProvider")
    assert os.environ["NVIDIA_TF32_OVERRIDE"] == "0"


def test_only_the_shape_of_a_convolution_by_cudnn_is_judged():
    d, g = np.float32([1, 1, 2**30, 1]), np.float32([1, 2, 0])
    # Winograd's F(2, 3), in which the huge element cancels out of the first result.
    m = np.float32([d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]])
    m *= np.float32([g[0], g.sum() / 2, (g[0] - g[1] + g[2]) / 2, g[2]])
    y = np.float32([[[m[:3].sum(), m[1] - m[2] - m[3]]]])
    operands = [d.reshape(1, 1, 4), g.reshape(1, 1, 3)]
    assert [passes(spec, "conv", operands, y) for spec in (PROVIDER, EAGER)] == [True, False]
    assert not passes(PROVIDER, "conv", operands, y[..., :1])
