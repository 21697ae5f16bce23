"""Runs against a baseline. A build is an interpreter wrapper that switches planted faults on."""

import json
import signal
import sqlite3
import sys
from contextlib import closing

import pytest
from driving import data, node, shapefuzz, started, statuses, summary, tensor
from planted_numpy import SLEEPS, plant

OPTIONS = "--oracle planted:NUMPY --family edge --seed 1 --jobs 1 --memory 1GiB --max-ops 2"
RUN, NIGHT = f"run {OPTIONS} --cases 30", f"nightly {OPTIONS} --cases 30"
BUILDS = "--python ./new --baseline ./old"
FAULTS = {
    "sub": {
        "swapped": "return np.subtract(b, a)",
        "swapped_if_short": "return np.subtract(b, a) if a.size <= 2 else np.subtract(a, b)",
        "lacks_sub": "raise NotImplementedError('no sub in this build')",
    },
    "neg": {
        "refuses": "raise ValueError('planted')",
        "flaky": "return np.negative(a) + (os.urandom(1)[0] < 128)",
        "hangs": SLEEPS,
    },
    "start": {"absent": "raise ImportError('planted')"},
    "from_numpy": {"useless": "return array.astype('int64')"},
}
KERNEL = """import os, shapefuzz

@shapefuzz.kernel(reference=lambda x: x + x, inputs={"x": "n"}, dims={"n": (1, 9)})
def double(x):
    return x * (3 if os.environ["PLANTED"] == "triples" else 2)
"""


def builds(folder, *, old="", new=""):
    switched = {
        place: "\n".join(
            f"if {name!r} in os.environ['PLANTED'].split():\n    {source}"
            for name, source in faults.items()
        )
        for place, faults in FAULTS.items()
    }
    plant(folder, ops=["sub", "neg"], **switched)
    for name, faults in {"old": old, "new": new}.items():
        (folder / name).write_text(f'#!/bin/sh\nPLANTED="{faults}" exec {sys.executable} "$@"\n')
        (folder / name).chmod(0o755)


def baseline(folder):
    [oracle] = summary(folder)["oracles"].values()
    return oracle["baseline"]


def found(folder):
    return {(x["status"], x["ops"][-1]) for x in summary(folder)["findings"]}


def test_what_broke_is_red_every_time_and_what_was_fixed_is_listed(tmp_path):
    builds(tmp_path, old="refuses", new="swapped")
    for _ in range(2):
        output = shapefuzz(tmp_path, f"{RUN} {BUILDS}", status=1).stdout
        assert found(tmp_path) == {("new", "sub"), ("fixed", "neg")}
    before = summary(tmp_path)
    shapefuzz(tmp_path, "report", status=0)
    assert summary(tmp_path) == before
    texts = [(tmp_path / ".shapefuzz" / x).read_text() for x in ("summary.md", "report.html")]
    for text in output, *texts:
        assert all(name in text for name in statuses(tmp_path))
        assert "is compared with the baseline" in text and "./old" in text and "./new" in text
    assert "right on the baseline" in texts[0] and "fails on the baseline" in texts[1]


def test_what_fails_on_both_is_counted_and_a_fix_is_green(tmp_path):
    builds(tmp_path, old="swapped refuses", new="swapped")
    output = shapefuzz(tmp_path, f"{RUN} {BUILDS}", status=0).stdout
    assert found(tmp_path) == {("fixed", "neg")}
    assert baseline(tmp_path)["excused"]["value here, and value on the baseline"]
    assert "not reported: value here, and value on the baseline" in output


def test_the_minimiser_keeps_a_case_right_on_the_baseline(tmp_path):
    builds(tmp_path, old="swapped_if_short", new="swapped")
    shapefuzz(tmp_path, f"{RUN} {BUILDS}", status=1)
    for name in statuses(tmp_path):
        shapefuzz(tmp_path, f"replay {name} --oracle planted:NUMPY --python ./old", status=0)
        shapefuzz(tmp_path, f"replay {name} --oracle planted:NUMPY --python ./new", status=1)


def test_lost_support_is_a_finding_and_gained_support_excuses(tmp_path):
    builds(tmp_path, new="lacks_sub")
    shapefuzz(tmp_path, f"{RUN} {BUILDS}", status=1)
    [finding] = summary(tmp_path)["findings"]
    assert finding["message"].startswith("lost support: ") and finding["ops"] == ["sub"]
    builds(tmp_path, old="lacks_sub", new="swapped")
    shapefuzz(tmp_path, f"{RUN} {BUILDS}", status=0)
    [reason] = baseline(tmp_path)["excused"]
    assert "the baseline cannot judge it" in reason and not found(tmp_path)


@pytest.mark.parametrize("other", ["./old", "./new"])
def test_a_build_against_itself_is_green_though_it_varies(tmp_path, other):
    builds(tmp_path, old="flaky swapped", new="flaky swapped")
    shapefuzz(tmp_path, f"{RUN} --python ./new --baseline {other}", status=0)
    assert not found(tmp_path) and baseline(tmp_path)["excused"]


def test_a_new_failure_that_varies_is_a_finding(tmp_path):
    builds(tmp_path, new="flaky")
    shapefuzz(tmp_path, f"{RUN} {BUILDS} --op neg --max-ops 1", status=1)
    assert found(tmp_path) == {("new", "neg")}


@pytest.mark.parametrize(
    ("old", "why"), [("absent", "does not start"), ("useless", "no case right")]
)
def test_a_baseline_that_cannot_run_is_125(tmp_path, old, why):
    builds(tmp_path, old=old, new="swapped")
    assert why in shapefuzz(tmp_path, f"{RUN} {BUILDS} --exit-zero", status=125).stderr


def test_an_empty_baseline_is_not_taken_for_none(tmp_path):
    builds(tmp_path)
    shapefuzz(tmp_path, f"{RUN} --python ./new --baseline", "", status=125)


def test_a_hang_on_the_baseline_neither_starves_the_run_nor_makes_it_red(tmp_path):
    builds(tmp_path, old="hangs")
    shapefuzz(tmp_path, f"run {OPTIONS} {BUILDS} --time 4s --timeout 4s", status=0)
    assert summary(tmp_path)["cases"] > 20


def shared_rows(folder):
    with closing(sqlite3.connect(folder / ".shapefuzz" / "history.sqlite")) as history:
        return history.execute("SELECT * FROM findings WHERE id NOT LIKE '%/%'").fetchall()


def test_plain_nights_neither_excuse_nor_hear_of_a_comparison(tmp_path):
    builds(tmp_path, old="swapped", new="refuses")
    shapefuzz(tmp_path, f"{NIGHT} --python ./old", status=1)
    [name], rows = statuses(tmp_path), shared_rows(tmp_path)
    files = [tmp_path / ".shapefuzz" / x for x in (f"findings/{name}/case.json", "report.html")]
    texts = [file.read_text() for file in files]
    shapefuzz(tmp_path, f"{NIGHT} {BUILDS}", status=1)
    assert statuses(tmp_path)[name] == "fixed"
    shapefuzz(tmp_path, f"{NIGHT} --python ./old --baseline ./new", status=1)
    assert ("new", "sub") in found(tmp_path) and name not in statuses(tmp_path)
    assert shared_rows(tmp_path) == rows and [file.read_text() for file in files] == texts
    shapefuzz(tmp_path, f"{NIGHT} --python ./old", status=0)
    assert statuses(tmp_path) == {name: "open"}
    shapefuzz(tmp_path, f"{NIGHT} --python ./new", status=1)
    assert ("new", "neg") in found(tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        ("", "swapped", 1),
        ("swapped", "swapped", 0),
        ("", "lacks_sub", 1),
        ("lacks_sub",) * 2 + (0,),
    ],
)
def test_a_night_replays_by_the_same_rule_from_a_config(tmp_path, old, new, status):
    builds(tmp_path, old=old, new=new)
    inputs = [tensor("a", "int32", [1], [5]), tensor("b", "int32", [1], [2])]
    (folder := tmp_path / "regressions" / "cases").mkdir(parents=True)
    (folder / "mine.case.json").write_text(json.dumps(data(inputs, [node("y", "sub", "a", "b")])))
    (tmp_path / "shapefuzz.toml").write_text('python = "./new"\nbaseline = "./old"')
    shapefuzz(tmp_path, f"{NIGHT} --op neg", status=status)
    result = summary(tmp_path)
    if status:
        assert "mine.case.json" in " ".join(result["findings"][0]["remarks"])
    else:
        assert list(result["unjudged"]) == ["mine.case.json"]


def test_a_resumed_run_keeps_its_baseline_and_its_findings(tmp_path):
    builds(tmp_path, old="refuses", new="swapped")
    with started(tmp_path, f"run {OPTIONS} {BUILDS} --cases 600 --touching sub,neg") as process:
        next(line for line in process.stdout if line.startswith("fixed "))
        process.send_signal(signal.SIGINT)
        process.stdout.read()
    assert process.returncode == 130
    before = statuses(tmp_path)
    shapefuzz(tmp_path, "run --resume --jobs 1 --memory 1GiB", status=1)
    assert before.items() <= statuses(tmp_path).items()
    assert found(tmp_path) == {("new", "sub"), ("fixed", "neg")}
    assert summary(tmp_path)["cases"] == baseline(tmp_path)["cases"] == 600


def test_a_kernel_is_compared_under_two_interpreters(tmp_path):
    pytest.importorskip("torch")
    builds(tmp_path, new="triples")
    (tmp_path / "mine.py").write_text(KERNEL)
    run = f"run --kernel mine.py --seed 1 --jobs 1 --memory 1GiB --cases 4 {BUILDS}"
    shapefuzz(tmp_path, run, status=1)
    assert set(statuses(tmp_path).values()) == {"new"} and baseline(tmp_path)["right"] == 4
