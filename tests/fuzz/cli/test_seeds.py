"""What the commands make of a case seed, above all where there is no history."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from driving import LONE_CONCAT, shapefuzz, summary

from shapefuzz.fuzz.generator.profile import Profile
from shapefuzz.fuzz.generator.tokens import Token
from shapefuzz.fuzz.seeds.writing import seed_of
from shapefuzz.regressions.shipped import CASES

SUMS = "--oracle onnxruntime --family edge --dtype int64 --op sum --seed 1 --cases 40 --jobs 1"
OLD = "g2-edge-2c913d9a7de9-48005-uvzs"


def seed_for(label):
    return str(seed_of(Token("edge", 1, Profile(("neg",), max_ops=1)), label))


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    pytest.importorskip("onnxruntime")
    folder = tmp_path_factory.mktemp("ran")
    shapefuzz(folder, f"run {SUMS}", status=1)
    return folder


@pytest.fixture
def finding(ran):
    return summary(ran)["findings"][0]


def test_a_failure_of_onnx_runtime_replays_in_an_empty_folder(finding, tmp_path):
    done = shapefuzz(tmp_path, "replay", finding["seed"], status=1)
    assert done.stdout.startswith("onnxruntime")


def test_each_command_takes_the_oracle_from_the_seed(ran, finding, tmp_path):
    seed = finding["seed"]
    shown = shapefuzz(tmp_path, "show --format json", seed, status=0).stdout
    assert shown == shapefuzz(ran, "show --format json", seed).stdout
    assert "onnxruntime" in shapefuzz(tmp_path, "show --format python", seed, status=0).stdout
    assert "no finding on onnxruntime" in shapefuzz(tmp_path, "bisect", seed, status=0).stderr
    assert "failed on onnxruntime" in shapefuzz(tmp_path, "promote", seed, status=2).stderr
    shapefuzz(tmp_path, "minimise", seed, status=1)
    assert (tmp_path / ".shapefuzz" / "findings" / finding["id"] / "case.json").is_file()


def test_a_seed_of_torch_is_promoted_as_its_case(tmp_path):
    shapefuzz(tmp_path, "promote", seed := seed_for("torch"), status=0)
    [stored] = (tmp_path / "regressions" / "cases").iterdir()
    assert stored.read_text() == shapefuzz(tmp_path, "show --format json", seed).stdout


@pytest.mark.parametrize(
    "label",
    [
        "theirs:LIBRARY",
        "onnx:pass,function=theirs:fuse",
        "onnx:backend,module=theirs",
        "torch:compile,backend=theirs:compile",
    ],
)
def test_a_seed_has_no_module_imported(tmp_path, label):
    (tmp_path / "theirs.py").write_text("open('imported', 'w').close()")
    refused = shapefuzz(tmp_path, "replay", seed_for(label), status=2)
    assert f"--oracle {label}" in refused.stderr and not refused.stdout
    assert "neg" in shapefuzz(tmp_path, "show", seed_for(label), status=0).stdout
    assert not (tmp_path / "imported").exists()


def test_the_oracle_that_is_given_comes_before_that_of_the_seed(tmp_path):
    seed = seed_for("theirs:LIBRARY")
    done = shapefuzz(tmp_path, "show --format python --oracle torch", seed, status=0)
    assert "import torch" in done.stdout and not done.stderr


def test_a_seed_cannot_choose_an_interpreter(tmp_path):
    done = shapefuzz(tmp_path, "replay", seed_for("torch,python=theirs"), status=2)
    assert "unknown key 'python'" in done.stderr


def test_a_g1_seed_says_why_it_runs_on_torch(tmp_path):
    done = shapefuzz(tmp_path, "replay g1-edge-1", status=0)
    assert done.stdout.startswith("torch") and "names no oracle, so it runs on torch" in done.stderr
    assert not shapefuzz(tmp_path, "show --format python --oracle torch g1-edge-1").stderr


def test_an_old_g2_seed_that_nothing_holds_is_refused(tmp_path):
    assert "commit 26e57fd" in shapefuzz(tmp_path, "replay", OLD, status=2).stderr


def test_an_old_g2_seed_is_found_in_the_history(ran, finding, tmp_path):
    history = shutil.copy(ran / ".shapefuzz" / "history.sqlite", tmp_path)
    with closing(sqlite3.connect(history)) as db, db:
        db.execute("UPDATE seeds SET token = ? WHERE token = ?", (OLD, finding["seed"]))
        db.execute("UPDATE findings SET document = replace(document, ?, ?)", (finding["seed"], OLD))
    whole = shapefuzz(tmp_path, "show --history", history, OLD, status=0)
    assert whole.stdout == shapefuzz(ran, "show", finding["seed"]).stdout and not whole.stderr
    with closing(sqlite3.connect(history)) as db, db:
        db.execute("DELETE FROM seeds")
    done = shapefuzz(tmp_path, "replay --history", history, OLD, status=1)
    assert done.stdout.startswith("onnxruntime") and finding["id"] in done.stderr


@pytest.mark.parametrize("name", [".shapefuzz/findings/a/case.json", "regressions/cases/b/a.json"])
def test_an_old_g2_seed_is_found_in_a_stored_finding(tmp_path, name):
    facts = {"id": "lone-concat", "oracle": "tvm", "kind": "value", "seed": OLD}
    (tmp_path / name).parent.mkdir(parents=True)
    (tmp_path / name).write_text(json.dumps(LONE_CONCAT | {"finding": facts}))
    done = shapefuzz(tmp_path, "show --format json", OLD, status=0)
    assert json.loads(done.stdout)["finding"]["oracle"] == "tvm"
    assert "its minimised finding lone-concat is used" in done.stderr
    shapefuzz(tmp_path, "show", OLD.removesuffix("s"), status=2)


def test_an_old_g2_seed_is_found_among_the_shipped_bugs(tmp_path):
    bugs = (json.loads(path.read_text()) for path in sorted(CASES.glob("onnxruntime/*.json")))
    seeds = (bug["finding"].get("seed", "") for bug in bugs)
    seed = next(seed for seed in seeds if seed.startswith("g2-") and "@" not in seed)
    shown = json.loads(shapefuzz(tmp_path, "show --format json", seed, status=0).stdout)
    assert shown["finding"]["seed"] == seed


@pytest.mark.parametrize(
    "seed", ["window-2c913d9a7de9-zAxEJ@onnxruntime", "kernel-double-2c9-zAxEJ", "window-2c9"]
)
def test_the_seed_of_a_window_or_a_kernel_needs_its_history(tmp_path, seed):
    assert "only the history of its run" in shapefuzz(tmp_path, "replay", seed, status=2).stderr
