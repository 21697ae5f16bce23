from math import prod
from random import Random

import pytest
from driving import case, node, tensor

from shapefuzz.engine.graph import casefile
from shapefuzz.engine.numerics.enclosure import holds
from shapefuzz.engine.numerics.rounding import Numerics
from shapefuzz.engine.values.evaluate import evaluate
from shapefuzz.engine.values.tensor import Mapped, Periodic, Strided, Whole


@pytest.mark.parametrize("seed", range(60))
def test_a_slice_of_a_view_is_its_elements_one_by_one(seed):
    random = Random(seed)
    markers = [(random.randrange(2000), -i) for i in range(random.randrange(40))]
    base = Periodic(2000, range(random.choice([1, 7, 101])), markers)
    base = random.choice([base, Whole(base), Mapped(abs, base)])
    shape = tuple(random.randint(1, 9) for _ in range(random.randint(1, 3)))
    strides = tuple(random.choice([0, 1, 1, -1, 3, *shape]) for _ in shape)
    view = Strided(base, shape, strides, 1000)
    start = random.randrange(prod(shape))
    stop = random.randint(start, prod(shape))
    assert view[start:stop] == [view[i] for i in range(start, stop)]
    assert view.all() == [view[i] for i in range(view.count)]


def test_a_statistic_of_a_row_is_paid_for_once_in_a_later_sum_over_that_row():
    over_rows = {"axis": [1], "keepdims": True}
    nodes = [node("top", "max", "x", **over_rows), node("gaps", "sub", "x", "top")]
    nodes.append(node("y", "sum", "gaps", **over_rows))
    y = evaluate(case([tensor("x", "int32", [2000, 3000])], nodes, check="scouted"))["y"].elements
    assert y.cost < 5 * 3000
    assert y[1999] == 1000 * (-2 - 1 + 0)


def test_one_element_of_a_long_cumsum_needs_no_other():
    long = case([tensor("x", "int32", [90_000])], [node("y", "cumsum", "x")], check="scouted")
    assert evaluate(long)["y"].elements[89_999] == 30_000 * 6
    assert casefile.from_json(casefile.to_json(long)).scouted


def test_wide_sums_refuse_what_a_float16_accumulator_gives():
    ones = case([tensor("x", "float16", [3000], [1.0] * 3000)], [node("y", "sum", "x")])
    assert holds(evaluate(ones)["y"].elements[0], 2048.0)
    assert evaluate(ones, None, Numerics(sums_widely=True))["y"].elements[0] == 3000
