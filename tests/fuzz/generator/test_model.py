"""The model family: what its chains hold, and how a run comes to have them."""

from collections import Counter
from dataclasses import replace
from statistics import mean

import pytest

from shapefuzz.engine.choices import Seeded
from shapefuzz.engine.graph import casefile
from shapefuzz.engine.numerics.dtypes import FLOAT32
from shapefuzz.engine.numerics.enclosure import count_undecided
from shapefuzz.engine.ops import DEFINITIONS
from shapefuzz.engine.ops.base import Role
from shapefuzz.fuzz.campaign.recipe import Recipe
from shapefuzz.fuzz.generator.model.chains import LONGEST_CHAIN
from shapefuzz.fuzz.generator.model.misses import ModelBuilder
from shapefuzz.fuzz.generator.profile import Profile
from shapefuzz.fuzz.generator.tokens import Token
from shapefuzz.fuzz.seeds.reading import regenerated
from shapefuzz.fuzz.seeds.writing import seed_of
from shapefuzz.oracles.spec import oracle_from


@pytest.fixture(scope="module")
def chains():
    return [Token("model", n, Profile(max_ops=LONGEST_CHAIN)).built() for n in range(400)]


def has_path(case, *kinds):
    """Whether nodes of these ops or roles feed each other in turn."""
    reached = None
    for kind in kinds:
        nodes = (n for n in case.nodes if kind in (n.op, DEFINITIONS[n.op].role))
        reached = {n.name for n in nodes if reached is None or reached.intersection(n.args)}
    return bool(reached)


@pytest.mark.parametrize(
    "path",
    [
        (Role.WEIGHS, Role.NORMALISES, Role.ACTIVATES),
        (Role.ACTIVATES, Role.POOLS),
        ("matmul", "add", Role.ACTIVATES),
        ("add", Role.NORMALISES),
        ("matmul", "div"),
        ("add", "softmax", "matmul"),
        ("pad", "conv"),
        ("reshape", "transpose", "matmul"),
        ("dequantize", "conv", "quantize"),
        ("dynamic_quantize", "matmul_integer", "cast", "mul"),
    ],
    ids=str,
)
def test_the_layers_of_networks_follow_each_other(chains, path):
    assert any(has_path(case, *path) for case, _ in chains)


def test_chains_are_long_and_stay_decided(chains):
    assert mean(len(case.nodes) >= 6 for case, _ in chains) > 0.7
    results = [evaluation.runs[0][name] for case, evaluation in chains for name in case.outputs]
    undecided = sum(count_undecided(y.elements.all(), y.dtype) for y in results)
    assert undecided < 0.03 * sum(y.elements.count for y in results)


def shifted_softmax(seed):
    """The ways in which a chain of two nodes missed `softmax(x + bias, axis=1)`."""
    b = ModelBuilder(Seeded(seed), Profile(max_ops=3, min_ops=2))
    x, bias = b.fed(FLOAT32, (3, 3)), b.parameter(FLOAT32, (3,), [1.0, 2.0, 0.5])
    with b.attempt():
        y = b.apply("add", [x, bias])
        b.apply("softmax", [y], axis=1)
        first, last = b.nodes[0], b.nodes[-1]
        other = next(each for each in b.inputs if each.name in first.args and each.name != x.name)
        ways = {
            "op": first.op != "add",
            "order": first.args[0] != x.name,
            "axis": last.attrs.get("axis", 1) % 2 == 0,
            "fed": not other.constant,
            "broadcast": other.shape != (3,),
            "value": other.fill.cycle() != b.inputs[1].fill.cycle(),
            "second user": bool(b.exposed) or len(b.nodes) > 2,
        }
        return [way for way, is_so in ways.items() if is_so] or ["none"]
    return []


def test_a_chain_is_often_exact_and_misses_in_every_way():
    ways = Counter(way for seed in range(500) for way in shifted_softmax(seed))
    assert len(ways) == 8 and 150 < ways["none"] < 400, ways


def tokens(spec, **options):
    plan = Recipe(1, **options).plan(oracle_from(spec))
    return [plan.token(index) for index in range(707)]


def limits(tokens):
    return {(token.family in ("model", "inplace"), token.profile.max_ops) for token in tokens}


def test_a_plain_run_has_long_chains_beside_small_cases_unless_it_sets_a_limit():
    plain = tokens("onnxruntime")
    assert limits(plain) == {(True, 12), (False, 5)}
    assert limits(tokens("onnxruntime", max_ops=5)) == {(True, 5), (False, 5)}
    assert limits(tokens("onnxruntime", families=("model",), min_ops=8)) == {(True, 12)}
    token = next(token for token in plain if token.family == "model")
    case = regenerated(str(seed_of(token, "onnxruntime"))).case
    assert casefile.to_json(case) == casefile.to_json(token.case())


def test_an_eager_library_gets_few_chains_and_the_first_generator_none():
    runs = tokens("onnxruntime"), tokens("torch"), tokens("onnxruntime", generator=1)
    assert [[token.family for token in run].count("model") for run in runs] == [101, 7, 0]


def test_a_chain_keeps_to_the_chosen_ops():
    profile = replace(Profile(), ops=("neg", "concat"), max_ops=3)
    for case in (Token("model", n, profile).case() for n in range(20)):
        assert {node.op for node in case.nodes} <= {"neg", "concat"} and len(case.nodes) <= 3
