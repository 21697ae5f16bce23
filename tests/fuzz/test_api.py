import re

import pytest
from driving import LONE_CONCAT, ROOT, data, node, tensor

import shapefuzz


def test_the_documented_example_runs_and_names_all_that_is_public():
    text = (ROOT / "docs" / "python-api.md").read_text()
    exec(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1], {"__name__": "example"})
    assert all(re.search(rf"(\| |[Aa]n? )`{name}\b", text) for name in shapefuzz.__all__)


def test_one_element_of_a_huge_result():
    case = shapefuzz.Case(data([tensor("x", "int8", (2**20, 2**20))], [node("y", "neg", "x")]))
    y = case.evaluate()["y"]
    assert y[-1, -1] == -((2**40 - 1) % 3 + 1)
    with pytest.raises(IndexError):
        y[2**20, 0]
    with pytest.raises(shapefuzz.CaseError, match="too many"):
        y.flat()


def test_a_case_comes_back_from_its_json_and_its_seed():
    case = shapefuzz.Case.from_seed("g1-grad-7")
    assert str(shapefuzz.Case(case.to_json())) == str(case)


def test_mistakes_are_named():
    with pytest.raises(shapefuzz.CaseError, match="did you mean 'outputs'"):
        shapefuzz.Case(LONE_CONCAT | {"output": []})
    with pytest.raises(shapefuzz.CaseError, match="did you mean 'concat'"):
        shapefuzz.cases(ops=["conact"])
    with pytest.raises(shapefuzz.Unavailable, match="cannot start"):
        shapefuzz.Checker(python="/no/python")
