"""What a library may declare: flushing, narrowing, saturation and allowances."""

from math import inf

import pytest
from driving import case, node, tensor

from shapefuzz.engine.numerics.dtypes import FLOAT32, INT32
from shapefuzz.engine.numerics.enclosure import bounds, holds
from shapefuzz.engine.numerics.rounding import Allowance, Numerics
from shapefuzz.engine.ops import documented_ops
from shapefuzz.engine.values.evaluate import evaluate
from shapefuzz.fuzz.generator.catalogue import NEWEST
from shapefuzz.fuzz.generator.profile import Profile
from shapefuzz.fuzz.generator.tokens import Token

FLUSHING = Numerics(flushes_subnormals=True)
NARROWING = Numerics(narrows_64_bits=True)
SATURATING = Numerics(saturates=True)
BOTH = Numerics(saturates=True, narrows_64_bits=True)


def result(numerics, op, dtype, *operands, **attrs):
    inputs = [tensor(f"x{i}", dtype, [1], values=[x]) for i, x in enumerate(operands)]
    one = case(inputs, [node("y", op, *(x["name"] for x in inputs), **attrs)])
    return evaluate(one, None, numerics)["y"].elements[0]


@pytest.mark.parametrize(
    ("numerics", "op", "dtype", "operands", "attrs", "allowed", "wrong"),
    [
        (FLUSHING, "ceil", "float32", [1e-40], {}, [0, 1], 2),
        (FLUSHING, "mul", "float32", [2.0**-100, 2.0**-30], {}, [0, 2.0**-130], 2.0**-126),
        (FLUSHING, "mul", "float64", [2.0**-1070, 2.0**1000], {}, [0, 2.0**-70], 1),
        (FLUSHING, "less", "float32", [-1e-40, 0], {}, [0, 1], 2),
        (FLUSHING, "ceil", "float16", [1e-7], {}, [1], 0),
        (FLUSHING, "concat", "float32", [2.0**-140], {"axis": 0}, [2.0**-140], 0),
        (NARROWING, "concat", "float64", [0.1], {"axis": 0}, [0.1, FLOAT32.nearest(0.1)], 0.10001),
        (NARROWING, "add", "float64", [1, 2.0**-40], {}, [1, 1 + 2.0**-40], 1.00001),
        (NARROWING, "add", "int64", [2**30, 2**30], {}, [2**31, -(2**31)], None),
        (NARROWING, "add", "int64", [2**29, 2**29], {}, [2**30], 0),
        (BOTH, "concat", "float64", ["inf"], {"axis": 0}, [FLOAT32.max, inf], 3e38),
        (SATURATING, "add", "uint8", [200, 200], {}, [144, 255], None),
        (SATURATING, "left_shift", "uint8", [127, 7], {}, [128, 255], None),
        (SATURATING, "add", "uint8", [100, 100], {}, [200], 255),
        (SATURATING, "cast", "int32", [300], {"to": "int8"}, [44, 127], None),
    ],
)
def test_a_liberty_allows_what_it_says(numerics, op, dtype, operands, attrs, allowed, wrong):
    value = result(numerics, op, dtype, *operands, **attrs)
    assert all(holds(value, x) for x in allowed)
    assert wrong is None or not holds(value, wrong)


def lone_cases(op, count):
    profile = Profile((op,), (FLOAT32, INT32), max_ops=1)
    return filter(None, (Token("edge", n, profile).case() for n in range(count)))


@pytest.mark.parametrize("op", [op for op in documented_ops() if op in NEWEST.rules])
def test_an_allowance_on_any_op_is_honoured(op):
    numerics = Numerics(overrides=(Allowance((op,), (FLOAT32, INT32), 0, 1, "planted", True),))
    for one in lone_cases(op, 4):
        name = one.nodes[-1].name
        plain, wide = evaluate(one)[name], evaluate(one, None, numerics)[name]
        if plain.dtype in (FLOAT32, INT32) and one.nodes[-1].op == op and plain.whole:
            for x, y in zip(plain.elements.all(), wide.elements.all()):
                lo, hi, _ = bounds(0 if x is None else x)
                assert not 0.01 < lo <= hi < 1000 or holds(y, (lo + hi) / 2 + 0.9), (x, y)


@pytest.mark.parametrize(("eager", "may_be_infinite"), [(False, True), (True, False)])
def test_a_wider_operand_may_slip_past_nan_to_num(eager, may_be_infinite):
    nodes = [node("p", "mul", "x", "x"), node("y", "nan_to_num", "p")]
    one = case([tensor("x", "float16", [1], [2000])], nodes)
    y = evaluate(one, None, Numerics(rounds_every_op=eager))["y"].elements[0]
    assert (holds(y, 65504), holds(y, inf), holds(y, 0)) == (True, may_be_infinite, False)
