"""torch is handed scalars and mixed dtypes as they are, and other libraries get the casts."""

from dataclasses import replace
from itertools import product

import pytest
from samples import EFFORT, graph, lone, tensor
from surveys import Survey

from shapefuzz.engine.graph import casefile
from shapefuzz.engine.graph.transform import strict
from shapefuzz.engine.numerics.dtypes import ALL
from shapefuzz.engine.ops import documented_ops
from shapefuzz.fuzz.generator.catalogue import NEWEST
from shapefuzz.fuzz.generator.profile import Profile
from shapefuzz.fuzz.triage.failure import Failure
from shapefuzz.oracles.judging.verdict import Verdict
from shapefuzz.oracles.spec import oracle_from
from shapefuzz.regressions.repro import reproducer


def with_scalar():
    data = graph([tensor([1, 2], "int32")], ("less", "x0", {"promotion": "torch"}))
    data["nodes"][0]["args"].insert(0, 1.5)
    return casefile.from_json(data)


def test_every_pair_of_dtypes_promotes_as_torch_does(on):
    cases = [
        casefile.from_json(lone("mul", tensor([1], a.name), tensor(y, b.name), promotion="torch"))
        for a, b, y in product(ALL, ALL, [[1], 1])
    ]
    assert {verdict.kind for verdict in on("torch").check(cases)} == {"agree"}


@pytest.mark.parametrize("family", ["edge", "dynamic", "grad"])
def test_promoted_nodes_agree_with_torch(on, family):
    ops = tuple(name for name, op in documented_ops().items() if op.promotion or name == "cast")
    profile = Profile(ops, max_ops=1, catalogue=replace(NEWEST, promotions=100))
    survey = Survey(on("torch"), family, profile, 400 * EFFORT, 100)
    survey.assert_nothing_new(())
    assert survey.agreed >= 100


@pytest.mark.parametrize(
    ("spec", "text"),
    [("torch", "y0 = 1.5 < x0"), ("torch:export", "y0 = 1.5 < x0"), ("onnxruntime", '"Cast"')],
)
def test_only_torch_gets_the_scalar(on, spec, text):
    assert text in reproducer(oracle_from(spec), with_scalar())
    assert [verdict.kind for verdict in on(spec).check([with_scalar()])] == ["agree"]


@pytest.mark.parametrize("kind", ["value", "error"])
def test_a_scope_tells_what_a_bug_needs(kind):
    mixed = casefile.from_json(lone("less", tensor(1), tensor([1], "int32"), promotion="torch"))
    oracle, verdict = oracle_from("torch"), Verdict(kind, "RuntimeError: no", "y0")
    failures = [Failure(case, verdict) for case in (with_scalar(), mixed, strict(mixed))]
    for found, met in product(failures, failures):
        assert found.finding(oracle).scope.holds(met.sighting(oracle)) == (met is found)
