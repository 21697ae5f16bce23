from copy import copy

from driving import case, node, tensor

from shapefuzz.oracles.judging.verdict import Difference
from shapefuzz.oracles.spec import oracle_from
from shapefuzz.regressions.baselines import baselines
from shapefuzz.regressions.finding import Facts, Finding

INPUTS = [tensor("a", "float16", [2], [1, 2048]), tensor("b", "float16", [2], [1, 1])]
SUM = case(INPUTS, [node("y", "add", "a", "b")])


def planted(spec):
    wrong = {"node": "y", "wrong_at": (1,), "differences": (Difference("y[1]", "2048.0", "7.0"),)}
    return Finding(SUM, Facts("planted", spec, "value", **wrong))


def test_a_compilers_wrong_value_is_set_beside_eager_and_float64(on):
    checker = copy(on("torch"))  # nothing is compiled, so this nursery will do
    checker.oracle = oracle_from("torch:compile")
    assert baselines(checker, planted("torch:compile")) == [
        "Eager, y[1] is 2048.0.",
        "Eager in float64, y[1] is 2049.0.",
    ]


def test_an_eager_library_has_none(on):
    assert baselines(on("torch"), planted("torch")) == []
