"""`bisect --git`, and `replay --bisect` under `git bisect run`, on repositories made here."""

import os
import signal
import subprocess
import time
from itertools import count
from math import prod

import psutil
import pytest
from driving import ROOT, is_gone, wait_until
from planted import tvm_history
from toy_library import (
    RAISES,
    RIGHT,
    UNIMPORTABLE,
    WRONG,
    command,
    shapefuzz,
    source,
    write_case,
)

from shapefuzz.engine.numerics.dtypes import INT64
from shapefuzz.engine.values.evaluate import evaluate
from shapefuzz.fuzz.generator.profile import Profile
from shapefuzz.fuzz.generator.tokens import Token
from shapefuzz.fuzz.seeds.writing import seed_of
from shapefuzz.regressions.finding import read

TVM = ROOT / ".environments/tvm/bin/python"
IS_REQUIRED = os.environ.get("SHAPEFUZZ_REQUIRE_ENVIRONMENTS") == "1"
BUILD = "test ! -e broken && cp source.py toy.py"
LETTERS = {".": RIGHT, "F": WRONG, "o": RAISES, "?": RIGHT, "!": UNIMPORTABLE}


class Repository:
    def __init__(self, folder):
        self.folder, self.numbers = folder, count()
        folder.mkdir()
        self.git("init", "--initial-branch=main")

    def git(self, *arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        line = ["git", "-C", self.folder, *identity, *arguments]
        return subprocess.run(line, capture_output=True, text=True, check=True).stdout.strip()

    def grow(self, letters):
        """A commit for each letter, with its number as its subject and `cN` as its tag."""
        for letter, number in zip(letters, self.numbers):
            (self.folder / "source.py").write_text(source("0", LETTERS[letter]))
            (self.folder / "broken").unlink(missing_ok=True)
            if letter == "?":
                (self.folder / "broken").touch()
            self.git("add", "--all")
            self.git("commit", "--allow-empty", "--message", str(number))
            self.git("tag", f"c{number}")

    def name(self, number):
        return f'{self.git("rev-parse", f"c{number}")[:12]} ("{number}")'

    def state(self):
        files = (path for path in self.folder.rglob("*") if path.is_file())
        return {path: path.read_bytes() for path in files}

    def bisect(self, case, *arguments):
        return shapefuzz("bisect", case, "--git", self.folder, "--build", BUILD, *arguments)


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    folder = tmp_path / "it's $(scratch)"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    return folder


@pytest.fixture
def repository(tmp_path, scratch, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    return Repository(tmp_path / "a repository")


@pytest.fixture
def case(tmp_path):
    return write_case(tmp_path / "case.json", kind="value")


def test_it_finds_the_commit_and_changes_nothing_of_the_users(
    repository, case, scratch, monkeypatch
):
    repository.grow("..?o!..FF?FoFF")
    repository.git("bisect", "start", "c13", "c0")
    (repository.folder / "staged").write_text("1")
    repository.git("add", "staged")
    (repository.folder / "source.py").write_text("unsaved work")
    hook = repository.folder / ".git/hooks/post-checkout"
    hook.write_text(f"#!/bin/sh\ntouch '{repository.folder}/hooked'\n")
    hook.chmod(0o755)
    expected = f"first seen in {repository.name(7)}, after {repository.name(6)}, which passes."
    before = repository.state()
    monkeypatch.setenv("GIT_DIR", str(repository.folder / ".git"))  # as in a hook
    monkeypatch.setenv("GIT_INDEX_FILE", str(repository.folder / ".git/index"))
    done = repository.bisect(case, "--bad", "main", "--good", "c0")
    assert (done.returncode, done.stdout) == (0, f"Earlier commits: the failure is {expected}\n")
    assert repository.state() == before
    assert list(scratch.iterdir()) == []
    assert read(case).finding.facts.bisection == (done.stdout.strip(),)


@pytest.mark.parametrize(
    ("letters", "ends", "phrases"),
    [
        ("..?!FF", [], ["first seen in {4}, after {1}", "come with {2} or {3}, which cannot"]),
        ("?FFF", [], ["always there: it is in {1}, the oldest that could be tested"]),
        ("FFoo..", ["--bad", "c0", "--good", "main"], ["{1} and gone in {2}, which fails", "{4}"]),
        (".F", ["--good", "c0"], ["first seen in {1}, after {0}"]),
    ],
)
def test_the_answer_says_what_was_seen(repository, case, letters, ends, phrases):
    repository.grow(letters)
    names = [repository.name(number) for number in range(len(letters))]
    answer = repository.bisect(case, *ends).stdout
    assert [phrase for phrase in phrases if phrase.format(*names) not in answer] == [], answer


def test_it_warns_when_no_build_made_a_difference(repository, case, tmp_path, monkeypatch):
    repository.grow("..F")
    (tmp_path / "toy.py").write_text(source("0", WRONG))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    warning = "imports what is built"
    assert warning in shapefuzz("bisect", case, "--git", repository.folder, "--build", ":").stderr
    done = repository.bisect(case)
    assert done.returncode == 0 and warning not in done.stderr


def test_it_follows_a_failure_into_a_merged_branch(repository, case):
    repository.grow("..")
    repository.git("switch", "--create", "topic")
    repository.grow(".FF")
    repository.git("switch", "main")
    repository.grow("..")
    repository.git("merge", "--no-edit", "topic")
    expected = f"first seen in {repository.name(3)}, after {repository.name(2)}"
    assert expected in repository.bisect(case).stdout
    assert expected in repository.bisect(case, "--bad", "topic", "--good", "c6").stdout


def test_a_failure_older_than_the_fork_of_the_ends_is_not_blamed_on_a_branch(repository, case):
    repository.grow(".F")
    repository.git("switch", "--create", "topic")
    repository.grow("F")
    repository.git("switch", "main")
    repository.grow(".")
    done = repository.bisect(case, "--bad", "topic", "--good", "main")
    assert (done.returncode, done.stdout) == (2, "")
    assert "merge base" in done.stderr


@pytest.mark.parametrize(
    ("ends", "status", "message"),
    [
        (["--good", "--all"], 2, "'--all' is not a commit"),
        (["--good", "c0..c2"], 2, "'c0..c2' is not a commit"),
        (["--good", "HEAD"], 2, "cannot be both"),
        (["--good", "c2"], 2, "give --good a commit that does not show the failure"),
        (["--good", "c1"], 125, "cannot be tested: the build exits with 1"),
    ],
)
def test_wrong_ends_are_refused(repository, case, ends, status, message):
    repository.grow(".?FF")
    before = repository.state()
    done = repository.bisect(case, *ends)
    assert (done.returncode, done.stdout) == (status, "")
    assert message in done.stderr
    assert repository.state() == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_ends_the_build_and_removes_the_worktree(
    repository, case, scratch, tmp_path, number
):
    repository.grow(".F")
    before, note = repository.state(), tmp_path / "pid"
    build = f"sleep 600 & echo $! > pid; mv pid {note}; wait"
    with subprocess.Popen(
        command("bisect", case, "--git", repository.folder, "--build", build),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell's `&` ignores it
    ) as process:
        while not note.exists() and process.poll() is None:
            time.sleep(0.02)
        compiler = psutil.Process(int(note.read_text()))
        process.send_signal(number)
    assert process.returncode == 128 + number
    wait_until(lambda: is_gone(compiler), 30)  # a signal takes a moment to arrive
    assert repository.state() == before
    assert list(scratch.iterdir()) == []


def test_replay_drives_git_bisect_run(repository, case, monkeypatch):
    repository.grow("..o!.FF")
    repository.git("bisect", "start", "c6", "c0")
    monkeypatch.setenv("PYTHONPATH", str(repository.folder), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    script = ["sh", "-c", 'cp source.py toy.py && exec "$@"', "sh"]
    repository.git("bisect", "run", *script, *command("replay", case, "--bisect"))
    assert repository.git("rev-parse", "refs/bisect/bad") == repository.git("rev-parse", "c5")


def meets_the_planted_fault(case):
    if case is None or len(case.nodes) != 1 or len(case.nodes[0].args) != 1:
        return False
    [node], [x] = case.nodes, case.inputs
    values = evaluate(case, {})[node.name].elements.all()
    # Memory that was never written is unlikely to hold several different numbers that are right.
    return not x.constant and len(set(values)) > 2 and prod(x.shape[node.attrs["axis"] :]) == 1


@pytest.mark.skipif(not (TVM.exists() or IS_REQUIRED), reason="needs `environments/build tvm`")
@pytest.mark.slow
def test_the_fault_planted_in_tvm_is_bisected_from_its_case_seed(tmp_path):
    planted = tvm_history.make(tmp_path / "tvm")
    tokens = (Token("edge", number, Profile(("concat",), (INT64,), 1)) for number in range(10_000))
    token = next(token for token in tokens if meets_the_planted_fault(token.case()))
    seed = str(seed_of(token, "tvm"))
    build = ["--git", tmp_path / "tvm", "--build", "sh build.sh"]
    finding = tmp_path / "findings/minimised/case.json"
    finding.parent.mkdir(parents=True)
    write_case(finding, oracle="tvm", seed=seed)
    done = shapefuzz("bisect", seed, "--python", TVM, *build, "--out", tmp_path)
    assert f"first seen in {planted[:12]}" in done.stdout, done.stderr
    assert "may have" not in done.stdout
    assert read(finding).finding.facts.bisection == (done.stdout.strip(),)
    assert "cannot be tested (the build exits with 1" in done.stderr
