"""Faults planted in real torch are found, minimised, reproduced and kept.

The runs keep to the ops of generator 1, so that no real bug comes between them and the fault.
"""

import json
import sys
from math import prod

import pytest
from driving import FIRST_OPS, ROOT, SMALL, execute, shapefuzz, summary
from planted.planting import interpreter

from shapefuzz.engine.graph import casefile
from shapefuzz.fuzz.triage.failure import Failure
from shapefuzz.fuzz.triage.inquiry import minimised
from shapefuzz.oracles.spec import oracle_from

PLANTED = {
    "lone_concat_writes_one_element": ("nondeterministic", "concat"),
    "copying_out_wraps_the_count": ("error", None),
    "concat_refuses_expanded_operands": ("error", "concat"),
    "concat_of_nine_aborts": ("crash", "concat"),
    "tanh_of_nothing_segfaults": ("crash", "tanh"),
    "sigmoid_of_a_scalar_hangs": ("timeout", "sigmoid"),
    "max_of_a_scalar_eats_memory": ("memory", "max"),
}


FIRST, *OTHERS = PLANTED


@pytest.mark.parametrize(
    "fault", [FIRST, *(pytest.param(fault, marks=pytest.mark.slow) for fault in OTHERS)]
)
def test_a_planted_fault_becomes_one_regression(fault, tmp_path):
    kind, op = PLANTED[fault]
    faulty = interpreter(fault, tmp_path)
    timeout = "3s" if kind == "timeout" else "60s"
    run = f"run --seed 1 --cases 1000 --jobs 1 --memory 2GiB --timeout {timeout}"
    shapefuzz(tmp_path, f"{run} {FIRST_OPS} --python", faulty, status=1)
    # torch's own gradients call the faulty op too, which looks like another bug.
    [finding] = [f for f in summary(tmp_path)["findings"] if op in (None, *f["ops"])]
    assert (finding["status"], finding["kind"]) == ("new", kind)
    assert len(finding["ops"]) <= 3

    folder = tmp_path / ".shapefuzz" / "findings" / finding["id"]
    if op is None:
        [x] = json.loads((folder / "case.json").read_text())["inputs"]
        assert prod(x["shape"]) == 2**32
    assert execute([faulty, "repro.py"], folder).returncode == 1
    assert execute([sys.executable, "repro.py"], folder).returncode == 0

    shapefuzz(tmp_path, "promote", finding["id"], status=0)
    tests = [sys.executable, "-m", "pytest", "-n", "2", f"--shapefuzz-timeout={timeout}"]
    assert "1 failed" in execute([*tests, f"--shapefuzz-python={faulty}"], tmp_path).stdout
    assert "1 passed" in execute(tests, tmp_path).stdout


def test_a_run_is_clean_and_covers_the_founding_edges(tmp_path):
    done = shapefuzz(tmp_path, f"run --seed 1 --cases 1000 {FIRST_OPS}", status=0)
    result = summary(tmp_path)
    assert result["completed"] and result["cases"] == 1000 and result["findings"] == []
    assert result["verdicts"]["agree"] >= 980 * len(result["oracles"])
    assert all(result["coverage"][c] for c in ("single_input_concat", "over_2_32", "wildcard"))
    assert result["elements"]["undecided"] < 0.03 * result["elements"]["checked"]
    assert "torch:cuda" in result["oracles"] or "torch:cuda is left out" in done.stdout
    assert "\x1b" not in done.stdout


@pytest.mark.slow
def test_the_number_of_jobs_changes_nothing(tmp_path):
    faulty = interpreter("flip_first_axis_only", tmp_path)
    for jobs in 1, 2:
        run = f"run --seed 5 --cases 1000 {SMALL} {FIRST_OPS} --jobs {jobs} --out {jobs} --python"
        shapefuzz(tmp_path, run, faulty, status=1)
    one, two = summary(tmp_path, "1"), summary(tmp_path, "2")
    for result in one, two:
        result["findings"] = [dict(f, first_seen=0, last_seen=0) for f in result["findings"]]
    for key in "verdicts", "coverage_by_op", "elements", "findings":
        assert one[key] == two[key]


@pytest.mark.slow
def test_a_seed_replays_and_minimises_and_speaks_to_git_bisect(tmp_path):
    faulty = interpreter("floor_divide_truncates", tmp_path)
    run = "run --seed 1 --cases 100 --family edge --op floor_divide --op neg --dtype int64 --jobs 1"
    shapefuzz(tmp_path, run, "--python", faulty, status=1)
    finding = summary(tmp_path)["findings"][0]
    shapefuzz(tmp_path, "replay", finding["seed"], status=0)
    shapefuzz(tmp_path, "replay --bisect", finding["id"], "--python", faulty, status=1)
    shapefuzz(tmp_path, "replay --bisect", finding["id"], "--python", "/no/python", status=125)
    shapefuzz(tmp_path, "replay --bisect no-such-case", status=128)
    shapefuzz(tmp_path, "minimize --out again --python", faulty, finding["seed"], status=1)
    assert (tmp_path / "again" / "findings" / finding["id"] / "repro.py").is_file()


def test_a_fault_in_one_node_of_the_lstm_graph_ends_at_that_node(lab, tmp_path):
    graph = casefile.load(ROOT / "regressions" / "cases" / "dynet-bilstm.case.json")
    faulty = interpreter("concat_of_nine_swaps_two", tmp_path)
    checker = lab.checker(oracle_from("torch", str(faulty)))
    [verdict] = checker.check([graph])
    assert len(graph.nodes) >= 290 and verdict.kind == "value"
    finding = minimised(checker, Failure(graph, verdict))
    assert [node.op for node in finding.case.nodes] == ["concat"]
