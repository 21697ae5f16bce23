"""Runs on a compiler that is wrong only in a pack, or that hangs part of the way through."""

import json
import os
import sys

import pytest
from driving import ROOT, execute, shapefuzz, statuses, summary

CASES = "--family edge --op ceil --op neg --dtype float32 --max-ops 1 --seed 1 --jobs 1"
PLANTED = "--oracle torch:compile,backend=planted_packs:"


@pytest.fixture(autouse=True)
def importable_backend(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests" / "support"), prepend=os.pathsep)


@pytest.mark.slow
def test_a_miscompile_of_a_pack_is_a_finding_that_every_replay_shows(tmp_path):
    oracle = f"{PLANTED}miscompiles"
    shapefuzz(tmp_path, f"run {CASES} --cases 12 {oracle}", status=1)
    [finding] = summary(tmp_path)["findings"]
    folder = tmp_path / ".shapefuzz" / "findings" / finding["id"]
    [other] = json.loads((folder / "case.json").read_text())["finding"]["pack"]["others"]
    assert (finding["ops"], other["nodes"][0]["op"]) == (["ceil"], "neg")

    repro = execute([sys.executable, "repro.py"], folder)
    assert repro.returncode == 1 and "is wrong" in repro.stderr
    shapefuzz(tmp_path, f"replay {folder / 'case.json'} {oracle}", status=1)
    shapefuzz(tmp_path, f"nightly {CASES} --cases 1 --no-shipped {oracle}", status=0)
    assert statuses(tmp_path) == {finding["id"]: "open"}
    (tmp_path / "it.case.json").write_text((folder / "case.json").read_text())
    plugin = ["-m", "pytest", "it.case.json", f"--shapefuzz-oracle={oracle.split()[1]}"]
    tested = execute([sys.executable, *plugin], tmp_path)
    assert tested.returncode == 1 and "value: " in tested.stdout


@pytest.mark.slow
@pytest.mark.parametrize("backend, kind", [("raises", "error"), ("crashes", "crash")])
def test_a_pack_that_breaks_down_while_no_part_does_is_a_finding(tmp_path, backend, kind):
    shapefuzz(tmp_path, f"run {CASES} --cases 6 {PLANTED}{backend}", status=1)
    [finding] = summary(tmp_path)["findings"]
    repro = execute([sys.executable, "repro.py"], tmp_path / ".shapefuzz/findings" / finding["id"])
    assert (finding["kind"], repro.returncode) == (kind, 1)
    assert "a planted refusal" in repro.stderr or "exit status -11" in repro.stdout


@pytest.mark.parametrize(
    "backend", ["falls_asleep", pytest.param("starts_to_spin", marks=pytest.mark.slow)]
)
def test_a_back_end_that_hangs_mid_run_makes_it_red(tmp_path, backend):
    shapefuzz(tmp_path, f"run {CASES} --time 12s --timeout 4s {PLANTED}{backend}", status=1)
    result = summary(tmp_path)
    [finding] = result["findings"]
    assert finding["kind"] == "timeout" and "-edge-" in finding["seed"]
    assert result["verdicts"]["agree"] > 0


@pytest.mark.slow
def test_a_long_compile_that_is_cut_off_is_only_skipped(tmp_path):
    shapefuzz(tmp_path, f"run {CASES} --time 12s --timeout 4s {PLANTED}toils", status=0)
    assert summary(tmp_path)["verdicts"]["skipped"] > 0
    assert "the run ended before it had finished" in json.dumps(summary(tmp_path))
