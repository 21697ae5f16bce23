"""Every test that needs a GPU. benchmarks/gpu.py runs them."""

import os
from collections import Counter

import pytest
from driving import ROOT, case, generated, node, tensor
from known_bugs import unexplained

from shapefuzz.engine.graph import casefile
from shapefuzz.oracles.judging.checker import Lab
from shapefuzz.oracles.process.limits import Limits
from shapefuzz.oracles.process.nursery import Unavailable
from shapefuzz.oracles.spec import oracle_from

EAGER, COMPILED = "torch:cuda", "torch:compile,device=cuda"
TINY = [1e-40, -1e-40, 2e-38, -1.5e-38]
FRACTIONS = [1 + i / 4096 for i in range(1, 8)]  # which TF32 cannot hold


@pytest.fixture(scope="module", autouse=True)
def gpu(on):
    try:
        on(EAGER)
    except Unavailable as reason:
        if os.environ.get("SHAPEFUZZ_REQUIRE_GPU"):
            raise
        pytest.skip(f"no GPU: {reason}")


@pytest.fixture(scope="module")
def roomy():
    with Lab(Limits(memory=48 * 2**30)) as lab:
        yield lab.checker(oracle_from(EAGER))


def floats(name, shape, cycle):
    return tensor(name, "float32", shape, fill={"cycle": cycle})


INEXACT = {
    "sigmoid": [floats("x", [107], list(range(-87, 20)))],
    "floor": [floats("x", [4], TINY)],
    "ceil": [floats("x", [4], TINY)],
    "index_add": [
        floats("x", [1], [0]),
        tensor("i", "int64", [4], [0] * 4),
        floats("z", [4], TINY),
    ],
    "matmul": [floats("x", [64, 16], FRACTIONS), floats("w", [16, 64], FRACTIONS)],
    "conv": [floats("x", [8, 16, 8, 8], FRACTIONS), floats("w", [16, 16, 1, 1], FRACTIONS)],
}


@pytest.mark.parametrize("op", INEXACT)
@pytest.mark.parametrize("spec", [EAGER, COMPILED])
def test_the_documented_arithmetic_is_no_finding(on, spec, op):
    inputs = INEXACT[op]
    [verdict] = on(spec).check([case(inputs, [node("y", op, *(x["name"] for x in inputs))])])
    assert verdict.kind == "agree", verdict.message


@pytest.mark.parametrize("size", [100, 2**24])
def test_new_memory_holds_poison_and_not_an_earlier_result(size):
    exec("\n".join(oracle_from(EAGER).runtime), runtime := {})
    torch = runtime["torch"]
    torch.ones(size, dtype=torch.uint8, device="cuda")
    runtime["fresh_memory"]("cuda")
    assert torch.empty(size, dtype=torch.uint8, device="cuda").min() > 1


@pytest.mark.parametrize("family", ["edge", "dynamic", "grad", "invalid"])
def test_generated_cases_agree(on, family):
    verdicts = on(EAGER).check(cases := generated(family, 300))
    assert unexplained(on(EAGER), cases, verdicts, "torch") == []
    assert Counter(verdict.kind for verdict in verdicts)["agree"] >= 200


def test_a_marker_past_2_32_is_read_back(roomy):
    fill = {"cycle": [1, 2, 3], "markers": [[2**32 + 5, 99]]}
    x = tensor("x", "uint8", [2**32 + 9], fill=fill)
    [verdict] = roomy.check([case([x], [node("y", "copy", "x")])])
    assert (verdict.kind, verdict.probed) == ("agree", True), verdict.message


@pytest.mark.parametrize(
    "path", sorted((ROOT / "regressions" / "cases").glob("*.json")), ids=lambda p: p.name
)
def test_the_founding_cases(roomy, path):
    [verdict] = roomy.check([casefile.load(path)])
    if verdict.kind == "skipped":
        pytest.skip(verdict.message)
    assert verdict.kind == "agree", verdict.message
