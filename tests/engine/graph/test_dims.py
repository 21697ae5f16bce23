"""Shape inference over ranges and wildcards, and `specialise`."""

import itertools
from dataclasses import replace

import pytest
from driving import ROOT
from hypothesis import given
from hypothesis import strategies as st
from samples import filled, lone, quick, same, seeded

from shapefuzz.engine.errors import CaseError, ConstraintError
from shapefuzz.engine.graph import casefile, dims
from shapefuzz.engine.graph.dims import SIZE_MAX, WILDCARD, Range, Type, contains
from shapefuzz.engine.graph.infer import infer
from shapefuzz.engine.graph.transform import specialise
from shapefuzz.engine.graph.validate import validate
from shapefuzz.engine.numerics.dtypes import FLOAT32
from shapefuzz.engine.ops import DEFINITIONS
from shapefuzz.engine.values.evaluate import evaluate
from shapefuzz.fuzz.generator.strategy import cases

BATCH = Range(1, 1000, "batch")


def inferred(op, *shapes, **attrs):
    definition = DEFINITIONS[op]
    types = [Type(FLOAT32, shape) for shape in shapes]
    return definition.result_types(types, definition.complete(attrs))[0].shape


def check_the_law(case, binding):
    values = evaluate(replace(case, shapes_only=True), binding)
    for name, (dtype, shape) in infer(case).items():
        assert dtype is values[name].dtype
        assert contains(shape, values[name].shape, binding), (name, shape, binding)


def check_specialised(case):
    for binding in case.bindings:
        fixed, values = specialise(case, binding), evaluate(case, binding)
        [after] = validate(fixed)
        assert not fixed.dims
        if "nonzero" not in [node.op for node in case.nodes]:  # whose size is its operand's data
            assert all(shape == values[name].shape for name, (_, shape) in infer(fixed).items())
        assert all(same(after[y].elements.all(), values[y].elements.all()) for y in case.results)


def test_the_law_holds_under_bindings_that_the_generator_did_not_choose():
    tried = 0
    for case in seeded("dynamic", 200):
        sizes = [{d.lo, min(d.lo + 1, d.hi), min(d.hi, 9)} for d in case.dims.values()]
        rows = itertools.islice(itertools.product(*sizes), 9)
        others = [dict(zip(case.dims, row)) for row in rows]
        for binding in case.bindings:
            check_the_law(case, binding)
        for binding in others:
            if all(dims.admits(case.dims[name], size) for name, size in binding.items()):
                try:
                    check_the_law(case, binding)
                except CaseError:
                    continue  # the law speaks only of valid bindings
                tried += 1
    assert tried > 300


@quick(60)
@given(cases(["dynamic"]))
def test_hypothesis_cases_obey_the_law_and_specialise(case):
    for binding in case.bindings:
        check_the_law(case, binding)
    check_specialised(case)


def test_seeded_cases_specialise_to_exact_shapes_and_equal_values():
    for case in seeded("dynamic", 200):
        check_specialised(case)


def test_specialise_folds_a_run_time_shape():
    case = casefile.load(ROOT / "regressions/cases/migraphx-wildcard-concat.case.json")
    assert infer(case)["filled"].shape == (WILDCARD, WILDCARD)
    assert infer(case)["y"].shape == (BATCH, WILDCARD)
    fixed = specialise(case, {"batch": 3})
    assert [node.op for node in fixed.nodes] == ["expand", "concat"]
    assert infer(fixed)["y"].shape == (3, 128)


@pytest.mark.parametrize(
    ("off_axis", "expected"),
    [
        ((WILDCARD, BATCH), BATCH),
        ((BATCH, WILDCARD), BATCH),
        ((WILDCARD, 4, WILDCARD), 4),
        ((WILDCARD, WILDCARD), WILDCARD),
        ((BATCH, Range(1, 1000, "other")), BATCH),
        ((4, Range(4, 4, "n")), 4),
    ],
)
def test_concat_off_the_axis(off_axis, expected):
    assert inferred("concat", *[(dim, 1) for dim in off_axis], axis=1) == (expected, len(off_axis))


@pytest.mark.parametrize(
    "off_axis", [(BATCH, Range(1, 999)), (BATCH, 4), (3, 4), (3, WILDCARD, 4)], ids=str
)
def test_concat_refuses_different_ranges_off_the_axis(off_axis):
    with pytest.raises(ConstraintError, match=r"concat\.C3"):
        inferred("concat", *[(dim, 1) for dim in off_axis], axis=1)


@pytest.mark.parametrize(
    ("on_axis", "expected"),
    [
        ((BATCH,), BATCH),
        ((BATCH, BATCH), Range(2, 2000)),
        ((BATCH, 5), Range(6, 1005)),
        ((WILDCARD, 5), WILDCARD),
        ((WILDCARD, WILDCARD), WILDCARD),
        ((Range(1, SIZE_MAX - 1), 5), WILDCARD),
    ],
)
def test_concat_on_the_axis(on_axis, expected):
    assert inferred("concat", *[(dim,) for dim in on_axis], axis=0) == (expected,)


def test_a_wildcard_that_turns_out_wrong_is_refused_under_its_binding():
    data = lone("concat", filled(["n", 1], [1]), filled([2, 1], [1]), axis=1)
    with pytest.raises(ConstraintError, match=r"with \{'n': 3\}: node 'y0'.*concat\.C3"):
        casefile.from_json(data | {"dims": {"n": "*"}, "bindings": [{"n": 2}, {"n": 3}]})


SIZE, BOUND = st.integers(0, 8), st.integers(-10, 10)


@quick(300)
@given(SIZE, SIZE, BOUND, BOUND, st.integers(1, 4))
def test_a_sliced_range_is_the_least_that_holds_every_length(lo, more, start, end, step):
    lengths = [len(range(size)[start:end:step]) for size in range(lo, lo + more + 1)]
    [dim] = inferred("slice", (Range(lo, lo + more),), starts=(start,), ends=(end,), steps=(step,))
    assert dims.limits(dim) == (min(lengths), max(lengths))


def test_broadcast_ranges_hold_every_pair_that_broadcasts():
    options = [*range(4), *itertools.starmap(Range, itertools.combinations(range(5), 2))]
    for a, b in itertools.product(options, repeat=2):
        sizes = [range(lo, hi + 1) for lo, hi in map(dims.limits, (a, b))]
        true = {n if m == 1 else m for m, n in itertools.product(*sizes) if m == n or 1 in (m, n)}
        shape = dims.broadcast((a,), (b,))
        assert (shape is None) == (not true), (a, b)
        assert all(dims.admits(shape[0], size) for size in true), (a, b)
