"""The rule of severity, and the ranking that rests on it."""

import pytest
from driving import case, node, tensor
from report_samples import entry

from shapefuzz.oracles.judging.verdict import FINDING_KINDS, WRONG_SIGN
from shapefuzz.reports.model.run import by_urgency


def holding(dtype, *values):
    return case([tensor("x", dtype, [len(values)], list(values))], [node("y", "abs", "x")])


@pytest.mark.parametrize(
    ("dtype", "values", "level"),
    [
        ("float32", (0.0, 1e-5, -1000.0), "high"),
        ("uint8", (0, 1, 200), "high"),
        ("float32", (1.0, "nan"), "medium"),
        ("float32", ("-inf",), "medium"),
        ("float64", (1e-30,), "medium"),
        ("float16", (1e-6,), "medium"),  # a subnormal
        ("int8", (-128,), "medium"),
        ("int64", (2**32,), "medium"),
        ("float32", (), "medium"),
    ],
)
def test_a_wrong_result_is_as_severe_as_its_values_are_ordinary(dtype, values, level):
    assert entry("a", case=holding(dtype, *values)).severity.level == level


def test_every_kind_has_its_level():
    levels = {"timeout": "medium", "memory": "medium", "error": "low", "accepted": "low"}
    for kind in FINDING_KINDS:
        assert entry("a", kind=kind).severity.level == levels.get(kind, "high")
    assert entry("a", cause=WRONG_SIGN).severity.level == "low"


def test_findings_rank_by_severity_then_by_newness_and_hardly_by_hits():
    ranked = [
        entry("crash", kind="crash", case=holding("float32", "nan")),
        entry("wrong", hits=5),
        entry("of-yesterday", "open", age=1, hits=10),
        entry("of-last-week", "open", age=7, hits=20),
        entry("extreme", "regressed", holding("float32", "nan"), hits=30),
        entry("refusal", kind="error", hits=40),
        entry("mended", "fixed", kind="crash"),
    ]
    assert by_urgency(reversed(ranked)) == ranked
