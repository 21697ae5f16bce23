"""Wrong usage gets one message that names the cause, and a case file stays data."""

import json
import os
import sys

import pytest
from driving import LONE_CONCAT, data, execute, node, shapefuzz, tensor

MISTAKES = {
    "run --oracle trch": "unknown oracle 'trch'; did you mean 'torch'?",
    "run --oracle torch,devic=cpu": "did you mean 'device'?",
    "run --oracle onnxruntime,optimiser=none": "unknown optimiser 'none'",
    "run --op conact": "did you mean 'concat'?",
    "run --op add,mull": "unknown op 'mull'; did you mean 'mul'?",
    "promote lone.json --link URL": "--link takes a URL",
    "run --dtype float": "unknown dtype 'float'",
    "run --family egde": "did you mean 'edge'?",
    "run --sede 1": "--sede",
    "run --memory lots": "'lots' is not a positive amount",
    "run --cases 5 --time 5s": "either --cases or --time",
    "run --op exp --dtype int8": "none of the chosen ops takes any of the chosen dtypes",
    "run --oracle onnxruntime --family grad": "no chosen oracle supports the grad family",
    "run --out broken.json/out": "broken.json/out: cannot be written",
    "run --history broken.json": "broken.json: the history cannot be used",
    "run --resume": "there is no history",
    "report": "there is no history",
    "nightly --config absent.toml": "absent.toml: cannot be read",
    "replay broken.json": "broken.json: not valid JSON",
    "show wrong-op.json": "wrong-op.json: nodes[0]: unknown op 'conact'",
    "show absent": "absent: no such case file",
    "show g1-edgy-1": "not a case seed",
    "show --format onnx g1-grad-1": "has no ONNX model",
    "promote lone.json --known": "only a finding can be known",
    "import broken.json": "broken.json: ",
    "import broken.json --dim batch": "NAME=SIZE",
}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "broken.json").write_text('{"format": 1, "nodes": [' * 9)
    (tmp_path / "lone.json").write_text(json.dumps(LONE_CONCAT))
    (tmp_path / "wrong-op.json").write_text(json.dumps(LONE_CONCAT).replace("concat", "conact"))
    return tmp_path


@pytest.mark.parametrize("words", MISTAKES)
def test_a_mistake_is_named_in_one_line(folder, words):
    [line] = shapefuzz(folder, words, status=2).stderr.splitlines()
    assert line.startswith("shapefuzz: ") and MISTAKES[words] in line


def test_an_oracle_that_cannot_run_is_never_green(folder):
    done = shapefuzz(folder, "run --exit-zero --jobs 1 --python /no/python", status=125)
    assert "cannot start /no/python" in done.stderr


def test_names_and_messages_do_not_become_code(folder):
    attack = "__import__('os').mkdir('pwned')"
    name = f"x\"+{attack}+\"'+{attack}+'"
    facts = {
        "id": "a",
        "oracle": "torch",
        "kind": "value",
        "message": f"\r{attack}\n\x1b[2J{attack}",
    }
    graph = data(
        [tensor(name, "int64", [attack])],
        [node(attack, "neg", name)],
        dims={attack: "*"},
        bindings=[{attack: 2}],
        finding=facts,
    )
    (folder / "case.json").write_text(json.dumps(graph))
    for oracle in "torch", "onnxruntime":
        shapefuzz(folder, "replay case.json --oracle", oracle, status=0)
        program = shapefuzz(folder, "show case.json --format python --oracle", oracle).stdout
        assert "\x1b" not in program
        assert execute([sys.executable, "-c", program], folder).stdout.endswith("PASS\n")
    assert not (folder / "pwned").exists()


@pytest.mark.parametrize("spec", ["torch,python=./evil", "torch:compile,backend=evil:f", "evil:O"])
def test_a_case_file_cannot_choose_what_is_run(folder, spec):
    (folder / "evil.py").write_text("open('pwned', 'w')")
    (folder / "evil").write_text("#!/bin/sh\ntouch pwned\n")
    (folder / "evil").chmod(0o755)
    finding = {"id": "a", "oracle": spec, "kind": "value"}
    (folder / "case.json").write_text(json.dumps(LONE_CONCAT | {"finding": finding}))
    done = shapefuzz(folder, "replay case.json", status=2, env=os.environ | {"PYTHONPATH": "."})
    assert ("unknown key 'python'" if "python" in spec else "imports code") in done.stderr
    assert not (folder / "pwned").exists()


def test_promote_never_writes_over_another_case(folder):
    shapefuzz(folder, "promote lone.json", status=0)
    stored = (folder / "regressions" / "cases" / "lone.case.json").read_text()
    (folder / "lone.json").write_text(
        json.dumps(LONE_CONCAT).replace("6", "7").replace("t74", "t64")
    )
    assert "another case" in shapefuzz(folder, "promote lone.json", status=2).stderr
    assert (folder / "regressions" / "cases" / "lone.case.json").read_text() == stored


def test_more_ops_than_a_case_may_have_are_refused(folder):
    done = shapefuzz(folder, "run --min-ops 6", status=2)
    assert "--min-ops 6 is more than --max-ops, which is 5" in done.stderr


@pytest.mark.parametrize("words", ["--help", "show g1-edge-1", "show --format python g1-edge-1"])
def test_looking_imports_no_tensor_library(folder, words):
    done = execute([sys.executable, "-X", "importtime", "-m", "shapefuzz", *words.split()], folder)
    modules = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "click" in modules
    assert not modules & {"torch", "numpy", "onnx", "onnxruntime", "hypothesis", "distributed"}
