import json
from hashlib import sha256

import pytest
from driving import generated

from shapefuzz.engine import casefile
from shapefuzz.engine.dtypes import FLOAT32, INT8
from shapefuzz.engine.evaluate import evaluate
from shapefuzz.engine.ops import DEFINITIONS, documented_ops
from shapefuzz.engine.ops.base import Composite
from shapefuzz.fuzz.coverage import CONDITIONS, conditions
from shapefuzz.fuzz.generator.families import FAMILIES
from shapefuzz.fuzz.generator.profile import Profile
from shapefuzz.fuzz.generator.rules import RULES
from shapefuzz.fuzz.generator.tokens import GENERATOR_VERSION, Token, case_from_token
from shapefuzz.oracles.onnx_ops import NODES
from shapefuzz.oracles.onnx_runtime import OnnxRuntime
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
