import json
from dataclasses import replace
from hashlib import sha256
from itertools import product

import pytest
from driving import generated

from shapefuzz.engine import casefile
from shapefuzz.engine.dtypes import FLOAT32, INT8
from shapefuzz.engine.errors import CaseError
from shapefuzz.engine.evaluate import evaluate
from shapefuzz.engine.infer import infer
from shapefuzz.engine.ops import DEFINITIONS, documented_ops
from shapefuzz.engine.ops.base import Composite
from shapefuzz.fuzz.coverage import CONDITIONS, conditions
from shapefuzz.fuzz.generator.families import FAMILIES
from shapefuzz.fuzz.generator.profile import Profile, guiding
from shapefuzz.fuzz.generator.rules import RULES
from shapefuzz.fuzz.generator.tokens import GENERATOR_VERSION, Token, case_from_token
from shapefuzz.oracles.onnx_ops import NODES
from shapefuzz.oracles.onnx_runtime import OnnxRuntime
from shapefuzz.oracles.spec import oracle_from
from shapefuzz.oracles.torch_ops import EXPRESSIONS

# When this changes, stored seeds give other cases: raise GENERATOR_VERSION and add its digest.
DIGESTS = {1: "9ae01fdd16acd85a"}


@pytest.fixture(scope="module")
def sample():
    counts = {"edge": 1500, "huge": 150}
    return {family: generated(family, counts.get(family, 300)) for family in FAMILIES}


def test_a_seed_means_what_it_meant(sample):
    text = json.dumps([casefile.to_json(case) for cases in sample.values() for case in cases])
    assert sha256(text.encode()).hexdigest()[:16] == DIGESTS[GENERATOR_VERSION]


@pytest.mark.parametrize("name", documented_ops())
def test_an_op_has_a_generator_rule_and_translations(name):
    assert name in RULES, "it needs a rule in fuzz/generator/rules.py"
    if not isinstance(DEFINITIONS[name], Composite):
        assert name in EXPRESSIONS, "it needs a line in oracles/torch_ops.py"
        assert name in NODES or name not in OnnxRuntime.ops, "it needs one in oracles/onnx_ops.py"


def test_every_op_and_every_edge_condition_is_met(sample):
    met = set()
    for case in (case for cases in sample.values() for case in cases):
        met |= conditions(case, [evaluate(case, binding) for binding in case.bindings])
    assert {op for op, _ in met} == set(documented_ops())
    assert {condition for _, condition in met} == {"any", *CONDITIONS}


def test_a_token_carries_its_profile():
    profile = Profile(("concat", "add", "sum"), (INT8, FLOAT32), 3)
    for number in range(50):
        token = Token("edge", number, profile)
        case = case_from_token(str(token))
        assert casefile.to_json(case) == casefile.to_json(token.case())
        assert len(case.nodes) <= 3 and {node.op for node in case.nodes} <= set(profile.ops)
        assert {x.dtype for x in case.inputs} <= set(profile.dtypes)


GUIDES = {"torch": "-r", "onnxruntime": "-uv", "torch:compile": "", "mxnet": "-u"}


@pytest.mark.parametrize("spec", GUIDES)
def test_a_token_carries_the_numerics_and_the_least_number_of_ops(spec):
    profile = Profile(numerics=guiding([oracle_from(spec).numerics]))
    assert str(Token("edge", 255, profile)) == "g1-edge-ff" + GUIDES[spec]
    for family, number in product(("edge", "dynamic", "grad"), range(20)):
        token = Token(family, number, replace(profile, min_ops=5))
        case = case_from_token(str(token))
        assert casefile.to_json(case) == casefile.to_json(token.case())
        assert len(case.nodes) == 5


@pytest.mark.parametrize("text", ["g1-edge-ff-", "g1-edge-ff-m1", "g1-edge-ff-m6", "g1-edge-ff-ur"])
def test_a_token_that_no_run_prints_is_refused(text):
    with pytest.raises(CaseError, match="not a case seed"):
        case_from_token(text)


@pytest.mark.parametrize("spec", GUIDES)
def test_values_kept_from_building_are_those_of_a_fresh_evaluation(spec):
    def listed(values):
        return {name: repr((x.dtype, x.shape, x.elements.all())) for name, x in values.items()}

    numerics, kept = oracle_from(spec).numerics, 0
    profile = Profile(numerics=guiding([numerics]))
    for family, number in product(set(FAMILIES) - {"huge"}, range(120)):
        case, evaluation = Token(family, number, profile).built()
        assert infer(case) == infer(replace(case))
        if evaluation.holds_under(numerics, case):
            kept += 1
            fresh = [evaluate(case, binding, numerics) for binding in case.bindings]
            assert list(map(listed, evaluation.runs)) == list(map(listed, fresh))
    assert kept > 250
