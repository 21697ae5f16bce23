"""What writes and views mean, and what is refused since torch leaves it open."""

import json
import re

import pytest
from driving import ROOT

from shapefuzz.engine.errors import CaseError
from shapefuzz.engine.graph import casefile
from shapefuzz.engine.graph.listing import as_dot, as_text
from shapefuzz.engine.graph.transform import without_writes
from shapefuzz.engine.graph.validate import validate
from shapefuzz.engine.numerics.rounding import Numerics
from shapefuzz.engine.values.evaluate import evaluate
from shapefuzz.fuzz.generator.profile import Profile
from shapefuzz.fuzz.generator.tokens import Token

EAGER = Numerics(rounds_every_op=True)


def step(name, op, *args, **more):
    return {"name": name, "op": op, "args": list(args), **more}


def program(*nodes, outputs=(), dtype="float32", layout=None, **more):
    x = {
        "name": "x",
        "dtype": dtype,
        "shape": [2, 2],
        "values": [1, 2, 3, 4],
        "layout": layout or {},
    }
    data = {"format": 1, "inputs": [x], "nodes": list(nodes), "outputs": list(outputs)}
    return casefile.from_json(data | more)


def negated(name):
    return step("w", "neg", name, memory="in_place")


def finals(case, *names):
    values = evaluate(case)
    return [values[name].elements.all() for name in names]


ROW, TURNED, COPY = (
    step("v", "select", "x", index=1),
    step("t", "transpose", "x"),
    step("c", "copy", "x"),
)
FLAT = step("f", "reshape", "x", shape=[4])


def test_the_manuals_example():
    [text] = re.findall(r"```json\n(.*?)```", (ROOT / "docs/writes.md").read_text(), re.DOTALL)
    case = casefile.from_json(json.loads(text))
    assert finals(case, "old", "tail", "x") == [[1, 2, 3], [2, 4, 6], [2, 2, 4, 6]]
    assert "copy(old, into=tail)" in as_text(case) and as_dot(case).count("dashed") == 2


def test_a_write_shows_in_every_view_and_in_no_copy():
    case = program(ROW, TURNED, COPY, negated("v"), step("after", "copy", "t"))
    assert finals(case, "x", "t", "c", "after") == [
        [1, 2, -3, -4],
        [1, -3, 2, -4],
        [1, 2, 3, 4],
        [1, -3, 2, -4],
    ]
    assert evaluate(case).memory.sharing(["v", "c", "t", "after"]) == [0, 1, 0, 3]


def test_parts_that_have_no_element_in_common_share_no_memory():
    case = program(step(["a", "b"], "unbind", "x", count=2), step("w", "copy", "a", into="b"))
    assert finals(case, "x") == [[1, 2, 1, 2]]
    assert evaluate(case).memory.sharing(["a", "b", "x"]) == [0, 1, 0]


def test_a_write_as_another_dtype_changes_only_its_bytes():
    case = program(
        step("b", "bitcast", "x", to="uint8", memory="view"),
        step("high", "select", "b", axis=1, index=1),
        step("w", "full_like", "high", value=1, memory="in_place"),
        dtype="int16",
    )
    assert finals(case, "x") == [[257, 2, 259, 4]]


def test_the_gradient_leaves_out_what_is_overwritten():
    row, fill = (
        step("v", "select", "c", index=1),
        step("w", "full_like", "v", value=0, memory="in_place"),
    )
    case = program(COPY, row, fill, gradients={"of": "c", "wrt": ["x"]})
    assert finals(case, "grad(x)") == [[1, 1, 0, 0]]


def test_a_gradient_of_zero_meets_an_infinite_slope_under_a_view_that_was_overwritten():
    roots = step("zeros", "sub", "x", "x"), step("r", "sqrt", "zeros"), step("c", "copy", "r")
    write = step("t", "transpose", "c"), step("w", "copy", "x", into="t")
    case = program(*roots, *write, gradients={"of": "t", "wrt": ["x"]})
    assert finals(case, "grad(x)") == [[None] * 4]


GRADIENT = {"gradients": {"of": "w", "wrt": ["x"]}}
REFUSED = {
    "'x' overlaps 'x'": ([step("w", "transpose", "x", memory="in_place")], {}),
    "overlaps 'x'": ([TURNED, step("w", "add", "x", "t", memory="in_place")], {}),
    "elements of 'e' share": ([step("e", "expand", "x", shape=[2, 2, 2]), negated("e")], {}),
    "elements of 'x' share": (
        [negated("x")],
        {
            "layout": {"broadcast": []},
            "inputs": [
                {
                    "name": "x",
                    "dtype": "int8",
                    "shape": [2],
                    "values": [1],
                    "layout": {"broadcast": [0]},
                }
            ],
        },
    ),
    "may or may not reach 'x'": ([FLAT, negated("f")], {}),
    "'f' may or may not show": ([FLAT, negated("x")], {"outputs": ["f"]}),
    "may not allow a view": (
        [FLAT | {"memory": "view"}, negated("f")],
        {"layout": {"order": [1, 0]}},
    ),
    "rows of 't'": (
        [TURNED, step("b", "bitcast", "t", to="int8", memory="view"), negated("b")],
        {},
    ),
    r"result is float32\[2\]": ([ROW, step("w", "neg", "v", into="x")], {}),
    "neg cannot be a view": ([step("n", "neg", "x", memory="view"), negated("n")], {}),
    "an argument is a view of an input": (
        [COPY, step("a", "transpose", "c", memory="argument"), negated("a")],
        {},
    ),
    "'z' is not an input": ([step("w", "neg", "x", into="z")], {}),
    "with respect to it": ([negated("x")], GRADIENT),
    "'e' may have saved its result": ([step("e", "exp", "x"), negated("e")], GRADIENT),
    "has an `out`": ([COPY, step("w", "neg", "x", into="c")], GRADIENT),
    "several views": ([COPY, step(["a", "b"], "unbind", "c", count=2), negated("a")], GRADIENT),
}


@pytest.mark.parametrize("words", REFUSED)
def test_what_is_open_is_refused(words):
    nodes, more = REFUSED[words]
    with pytest.raises(CaseError, match=words):
        program(*nodes, **more)


def test_a_generated_case_is_valid_and_means_the_same_from_a_file_and_lowered():
    for number in range(150):
        built = Token("inplace", number, Profile(max_ops=12, numerics=EAGER)).built()
        case = casefile.from_json(casefile.to_json(built.case))
        assert case.writes and casefile.to_json(case) == casefile.to_json(built.case)
        core = without_writes(case)
        validate(core)
        values, lowered = (evaluate(each, numerics=EAGER) for each in (case, core))
        got = [repr(lowered[name].elements.all()) for name in core.results]
        assert not core.uses_memory
        for name in case.results:
            assert repr(values[name].elements.all()) in got
            assert repr(built.evaluation.runs[0][name].elements.all()) in got
