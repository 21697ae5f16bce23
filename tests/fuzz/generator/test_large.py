import sys
from math import prod

import pytest
from driving import case, execute, generated, node, shapefuzz, summary, tensor
from planted_numpy import plant

from shapefuzz.engine.graph.validate import validate
from shapefuzz.fuzz.campaign.recipe import Recipe
from shapefuzz.fuzz.triage.failure import Failure
from shapefuzz.fuzz.triage.inquiry import minimised
from shapefuzz.oracles.judging.trial import Trial
from shapefuzz.oracles.spec import oracle_from
from shapefuzz.regressions.repro import reproducer
from shapefuzz.reports.html.wrong_places import wrong_places

WRONG_TILE = """
y = a + b
if y.ndim == 2 and y.shape[0] > 128 and y.shape[1] > 64:
    y[100:128, 32:64] += 1
return y
"""


@pytest.fixture(scope="module")
def cases():
    return generated("large", 80)


def test_large_cases_are_valid_and_lie_between_the_small_and_the_huge(cases):
    for large in cases:
        assert large.scouted
        assert 3000 <= max(x.elements.count for x in validate(large)[0].values()) <= 4_000_000


def test_they_have_sizes_on_both_sides_of_blocks_and_odd_layouts(cases):
    inputs = [x for large in cases for x in large.inputs]
    assert {63, 0, 1} <= {size % 64 for x in inputs for size in x.shape if size > 60}
    assert any(x.layout.order == (0, 2, 3, 1) for x in inputs)
    assert any(x.layout.steps for x in inputs)
    assert max(prod(x.shape) for x in inputs) > 10**6


@pytest.mark.parametrize("spec", ["torch", "onnxruntime", "torch:compile"])
def test_it_is_among_the_default_families(spec):
    assert "large" in Recipe(1).plan(oracle_from(spec)).families


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("torch", "on_threads(3, "),
        ("onnxruntime", "threads=3"),
        ("onnxruntime,threads=2", "threads=2"),
    ],
)
def test_a_scouted_case_runs_on_several_threads(on, spec, words):
    nodes = [node("y", "sum", "x", axis=[1])]
    long = case([tensor("x", "float32", [2000, 999])], nodes, check="scouted")
    assert words in Trial(oracle_from(spec), long).program.text
    assert on(spec).check([long])[0].screened == 2000
    assert "threads" not in Trial(oracle_from("torch,threads=1"), long).program.text


def test_a_run_reports_what_it_screened_apart_from_what_it_judged(tmp_path):
    shapefuzz(
        tmp_path, "run --family large --op add --op matmul --seed 1 --cases 12 --jobs 1", status=0
    )
    elements = summary(tmp_path)["elements"]
    assert elements["screened"] > 100 * elements["checked"] > 0


def test_a_planted_wrong_tile_is_found_shrunk_pictured_and_reproduced(lab, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    checker = lab.checker(oracle_from(plant(tmp_path, "planted_tile", add=WRONG_TILE)))
    x = tensor("x", "int32", [1000, 1000])
    large = case([x], [node("y", "add", "x", "x")], check="scouted")
    finding = minimised(checker, Failure(large, checker.check([large])[0]))
    assert [x.shape for x in finding.case.inputs] == [(129, 65)]
    places = [divmod(place, 65) for place in finding.facts.wrong_at]
    assert len(places) > 100
    assert all(100 <= row < 128 and 32 <= column < 64 for row, column in places)
    assert wrong_places(finding).is_sample
    (tmp_path / "repro.py").write_text(reproducer(checker.oracle, finding.case, finding))
    assert "FAIL: y0 at" in execute([sys.executable, "repro.py"], tmp_path).stderr
