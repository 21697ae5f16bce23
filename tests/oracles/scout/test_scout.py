import numpy as np
import pytest
from driving import case, node, tensor

from shapefuzz.engine.numerics.enclosure import bounds
from shapefuzz.engine.ops import documented_ops
from shapefuzz.engine.values.evaluate import evaluate
from shapefuzz.fuzz.generator.profile import Profile
from shapefuzz.fuzz.generator.tokens import Token
from shapefuzz.oracles.scout.plan import scout_plan, scout_sources

UNSCOUTED = """adaptive_max_pool_with_indices adaptive_max_pool_backward grid_sample bitcast
    embedding_bag random_bernoulli""".split()
SCOUT = {}
for source in scout_sources():
    exec(source, SCOUT)


def is_near(expected, actual):
    if expected is None or actual != actual:
        return expected is None or bounds(expected)[2]
    lo, hi, _ = bounds(expected)
    slack = 1e-5 + abs(actual) / 100
    return lo <= actual <= hi or lo - slack <= actual <= hi + slack


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("op", documented_ops())
def test_the_scout_gives_about_what_the_engine_does(op):
    reached = []
    for number in range(8):
        lone = Token("edge", number, Profile(ops=(op,), max_ops=1)).case()
        known = evaluate(lone) if lone else {}
        if known and all(x.elements.count for x in known.values()):
            plan = scout_plan(lone, {}, known)
            scout = SCOUT["Scout"](plan.inputs, plan.steps)
            reached.append(scout.stored.keys() >= set(lone.outputs))
            for name in scout.stored.keys() & set(lone.outputs):
                actual = scout.held[name].ravel().tolist()
                assert all(map(is_near, known[name].elements.all(), actual)), lone
    assert reached
    assert not any(reached) if op in UNSCOUTED else sum(reached) >= 0.75 * len(reached)


def test_the_worst_place_leads_though_rounding_differs_everywhere():
    ours = np.linspace(1, 2, 100_000, dtype="float32")
    theirs = np.nextafter(ours, np.float32(3))
    theirs[77_777] += 0.001
    assert SCOUT["suspects"](ours, theirs) == ([77_777], 1)


def test_an_infinity_does_not_hide_a_finite_fault_and_equal_nans_are_no_suspects():
    ours, theirs = np.array([np.nan, 1.0, 2.0, 3.0]), np.array([np.nan, np.inf, 2.5, 3.0])
    assert SCOUT["suspects"](ours, theirs) == ([1, 2], 2)


def test_every_element_of_a_result_past_the_whole_limit_is_screened(on):
    x = tensor("x", "float32", [257, 256])
    [verdict] = on("torch").check([case([x], [node("y", "add", "x", "x")])])
    assert (verdict.kind, verdict.screened) == ("agree", 257 * 256)
    assert verdict.checked < 100


def test_a_small_result_is_compared_whole_and_not_screened(on):
    [verdict] = on("torch").check([case([tensor("x", "int32", [9])], [node("y", "neg", "x")])])
    assert (verdict.kind, verdict.checked, verdict.screened) == ("agree", 9, 0)
