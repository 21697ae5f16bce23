"""What lies in a scope, how one reads, and what is refused as one."""

import re

import pytest
import torch
from driving import LONE_CONCAT, case, node, tensor

from shapefuzz.engine.errors import CaseError
from shapefuzz.fuzz.generator.profile import Profile
from shapefuzz.fuzz.generator.tokens import Token
from shapefuzz.oracles.base import Unsupported
from shapefuzz.oracles.spec import oracle_from
from shapefuzz.regressions.finding import from_json
from shapefuzz.regressions.scope import Scope, narrowest
from shapefuzz.regressions.sighting import sighting
from shapefuzz.regressions.symptom import Symptom

TORCH, ORT = oracle_from("torch"), oracle_from("onnxruntime")
VALUE = Symptom("value", "")
LONG_SUM = Scope({"value": ()}, ("ReduceSum",), when={"dtype": ("int64",), "least elements": 8})


def summed(dtype="int64", size=8, op="sum"):
    return case([tensor("x", dtype, [size])], [node("n", "neg", "x"), node("y", op, "n")])


@pytest.mark.parametrize(
    ("graph", "lacking"),
    [
        (summed(), []),
        (summed("int32"), ["dtype"]),
        (summed(size=7), ["least elements"]),
        (summed(op="prod"), ["ops"]),
    ],
)
def test_a_failure_needs_the_op_and_every_condition(graph, lacking):
    seen = sighting(ORT, graph, VALUE, "y")
    assert (LONG_SUM.lacking(seen.steps), LONG_SUM.holds(seen)) == (lacking, not lacking)


def test_only_a_node_that_may_be_the_cause_counts():
    assert not LONG_SUM.holds(sighting(ORT, summed(), VALUE, "n"))
    scope = Scope({"value": ()}, ("aten.neg",))
    assert [scope.holds(sighting(TORCH, summed(), VALUE, x)) for x in "ny"] == [True, False]


def test_a_failure_of_another_kind_or_wording_is_outside():
    scope = Scope({"error": ("axis <*> is (too) large",), "shape": ()})
    assert scope.fails_as(Symptom("error", "ValueError: axis # is (too) large, sorry"))
    assert scope.fails_as(Symptom("shape", ""))
    assert not scope.fails_as(Symptom("error", "ValueError: axis # is too large"))
    assert not scope.fails_as(Symptom("sign", "")) and not scope.fails_as(VALUE)


def test_a_scope_reads_as_a_sentence():
    conditions = "the dtype is int64, and a number of elements is at least 8"
    assert str(LONG_SUM) == f"value in ReduceSum when {conditions}"


@pytest.mark.parametrize("oracle", [TORCH, ORT], ids=["torch", "onnxruntime"])
@pytest.mark.parametrize("family", ["edge", "dynamic", "inplace", "model"])
def test_the_narrowest_scope_holds_its_own_case_and_can_be_stored(oracle, family):
    for number in range(25):
        graph = Token(family, number, Profile(oracle.ops, oracle.dtypes)).case()
        seen = sighting(oracle, graph, VALUE)
        scope = narrowest(seen, None)
        scope.check()
        assert scope.holds(seen) and str(scope).startswith("value in ")


def test_every_name_of_torchs_is_one_that_torch_has():
    names = set()
    for op in TORCH.ops:
        for number in range(2):
            graph = Token("edge", number, Profile((op,), max_ops=1)).case()
            try:
                names.update(*TORCH.own_ops(graph).values())
            except Unsupported:
                continue
    homes = {"aten": torch.ops.aten, "F": torch.nn.functional}
    parts = (name.partition(".") for name in names if not name.startswith("quantized_decomposed."))
    assert [x for x in parts if not hasattr(homes.get(x[0]), x[2])] == []
    assert {"aten.conv2d", "aten.linalg_vector_norm", "F.interpolate"} & names


@pytest.mark.parametrize(
    ("scope", "words"),
    [
        ({"how": {"valeu": []}}, "did you mean 'value'"),
        ({"how": {}, "when": {"emtpy": True}}, "did you mean 'empty'"),
        ({"how": {}, "when": {"dtype": 3}}, "dtype takes a list of words"),
        ({"how": {}, "when": {"least rank": ["3"]}}, "least rank takes a number"),
        ({"how": {}, "op": ["Add"]}, "unknown field `op`"),
    ],
)
def test_a_mistake_in_a_scope_is_named(scope, words):
    facts = {"id": "a", "oracle": "torch", "kind": "value", "scope": scope}
    with pytest.raises(CaseError, match=re.escape(words)):
        from_json(LONE_CONCAT | {"finding": facts})
