"""Each oracle answers for its own ops."""

from collections import Counter

from report_samples import ENVIRONMENT, chain, run_with

from shapefuzz.engine.ops import documented_ops
from shapefuzz.oracles.judging.verdict import Verdict
from shapefuzz.reports.advice import DEFAULT_OUT
from shapefuzz.reports.formats.summary import summary
from shapefuzz.reports.html.page import page


def test_each_op_is_judged_or_has_a_reason_on_each_oracle():
    oracles = dict.fromkeys(("onnxruntime", "torch", "kernel"), ENVIRONMENT)
    lacking = {"onnxruntime": ("erf", "sin"), "torch": ()}
    run = run_with(environments=oracles, lacking=lacking, excluded=("sin",))
    run.tally.cover({("erf", "any")}, 1, "torch")
    run.tally.miss("onnxruntime", chain(["relu", "tanh"]), Verdict("unsupported", "no kernel"))
    run.tally.miss("torch", chain(["tanh"]), Verdict("skipped", "too large"))
    ours, theirs, kernel = summary(run)["oracles"].values()
    assert (ours["judged_by_op"], theirs["judged_by_op"]) == ({"relu": 1}, {"erf": 1})
    for found in ours, theirs:
        assert sorted([*found["judged_by_op"], *found["never_judged"]]) == sorted(documented_ops())
    ops = "sin", "erf", "tanh", "relu"
    assert list(map(ours["never_judged"].get, ops)) == ["excluded", *["unsupported"] * 2, None]
    assert list(map(theirs["never_judged"].get, ops)) == ["excluded", None, *["not reached"] * 2]
    assert kernel["never_judged"] == {}
    rest = len(documented_ops()) - 4
    line = f"onnxruntime</b>: 1 op judged, 1 excluded, {rest} not reached, 2 unsupported"
    assert line in page(run, DEFAULT_OUT)


def test_a_run_that_counted_its_oracles_together_keeps_its_matrix():
    run = run_with()
    run.tally.lane_coverage = Counter()
    assert "All oracles</b>: 1 op judged" in page(run, DEFAULT_OUT)
