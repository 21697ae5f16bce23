"""What a case file may say of later calls, and of options beside writes."""

import pytest
from driving import case, node, tensor

from shapefuzz.engine.errors import CaseError

X = tensor("x", "float32", [2], [1, 2])


@pytest.mark.parametrize(
    "call, complaint",
    [
        ({"inputs": [X, X]}, "'x' is listed twice"),
        ({"scalars": [["y", 1, 3.0], ["y", 1, 4.0]]}, "operand 1 of 'y' is listed twice"),
        ({"scalars": [["y", 1, None]]}, "expected a number or"),
        ({"scalars": [["y", 1, "nan"]]}, '{"float": "nan"}'),
    ],
)
def test_a_bad_call_is_refused_with_its_cause(call, complaint):
    with pytest.raises(CaseError, match=complaint):
        case([X], [node("y", "mul", "x", 2.0, promotion="torch")], calls=[call])


def test_a_frozen_constant_may_be_read_but_not_written():
    inputs = [X, tensor("w", "float32", [2], [3, 4], constant=True)]
    assert case(inputs, [node("y", "add", "x", "w", memory="in_place")], options=["freezing"])
    with pytest.raises(CaseError, match="the constant 'w' cannot be written"):
        case(inputs, [node("y", "add", "w", "x", memory="in_place")], options=["freezing"])
