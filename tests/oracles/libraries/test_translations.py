"""Each op of each translation, on its real library. Only a shipped bug may disagree."""

from functools import cache
from itertools import product

import pytest
from library_table import SPECS, library_of
from samples import EFFORT
from surveys import Survey

from shapefuzz.engine.graph.infer import infer
from shapefuzz.engine.numerics.dtypes import FLOAT32
from shapefuzz.fuzz.generator.profile import Profile
from shapefuzz.fuzz.generator.tokens import Token
from shapefuzz.oracles.spec import oracle_from

GRAPHS = 15 * EFFORT  # the least number of telling cases that must agree, where ops are mixed


def specs_with(family):
    with_a_table = (spec for spec in SPECS if library_of(spec).surveyed != ())
    return [spec for spec in with_a_table if family in oracle_from(spec).families]


def ops_with(family):
    def is_surveyed(spec):
        return (chosen := library_of(spec).surveyed) is None or spec in chosen

    specs = filter(is_surveyed, specs_with(family))
    return [(spec, op) for spec in specs for op in oracle_from(spec).ops]


@cache
def has_a_gradient(op):
    """Whether it takes floats to floats. Asking the op would miss a gradient that was forgotten."""
    cases = (Token("edge", n, Profile((op,), (FLOAT32,), max_ops=1)).case() for n in range(3))
    return any(
        x.dtype.is_float and infer(case)[y].dtype.is_float
        for case in filter(None, cases)
        for x, y in product(case.inputs, case.outputs)
    )


def alone(checker, op):
    return Profile((op,), checker.oracle.dtypes, max_ops=1)


def assert_translated(survey, absent_for):
    survey.assert_nothing_new(absent=[absent_for])
    if absent_for:
        assert (survey.agreed, absent_for in survey.excuses) == (0, True), survey.excuses
    else:
        assert survey.agreed >= survey.enough, f"too few cases agree; excused: {survey.excuses}"


@pytest.mark.parametrize(("spec", "op"), ops_with("edge"))
def test_an_op(checker, spec, op):
    library = library_of(spec)
    excuse = {**library.absent, **library.mostly_absent}.get(op)
    survey = Survey(checker, "edge", alone(checker, op), library.cases * EFFORT, until=excuse)
    if op in library.mostly_absent:
        survey.assert_nothing_new()
        assert excuse in survey.excuses, survey.excuses
    else:
        assert_translated(survey, excuse)


def with_a_gradient():
    for spec, op in ops_with("grad"):
        if has_a_gradient(op):  # JAX compiles each step of one
            yield pytest.param(spec, op, marks=[pytest.mark.slow] * (spec == "jax"))


@pytest.mark.parametrize(("spec", "op"), list(with_a_gradient()))
def test_the_gradient_of_an_op(checker, spec, op):
    library = library_of(spec)
    survey = Survey(checker, "grad", alone(checker, op), library.cases * EFFORT // 3)
    assert_translated(survey, library.absent.get(op))


@pytest.mark.parametrize("spec", specs_with("dynamic"))
def test_ops_on_dims_that_vary(checker, spec):
    library, oracle = library_of(spec), checker.oracle
    profile = Profile(oracle.ops, oracle.dtypes, max_ops=1)
    survey = Survey(checker, "dynamic", profile, 15 * library.cases * EFFORT, GRAPHS)
    survey.assert_nothing_new(library.absent.values())
    assert survey.agreed >= GRAPHS, survey.excuses


@pytest.mark.parametrize("spec", specs_with("edge"))
def test_pairs_of_ops(checker, spec):
    library, oracle = library_of(spec), checker.oracle
    profile = Profile(oracle.ops, oracle.dtypes, max_ops=2, min_ops=2)
    survey = Survey(checker, "edge", profile, 8 * library.cases * EFFORT, GRAPHS)
    survey.assert_nothing_new(library.absent.values())
    assert survey.agreed >= GRAPHS, survey.excuses
