"""A library that can compute nothing is broken, and one with a bug is not. All are planted."""

import pytest
from driving import case, node, shapefuzz, summary, tensor
from planted_numpy import plant

from shapefuzz.oracles.judging.checker import Lab
from shapefuzz.oracles.process.nursery import Unavailable
from shapefuzz.oracles.spec import oracle_from

OPS = ("abs", "add", "matmul", "neg", "sub")
LACKS_CLANG = "raise RuntimeError('clang is missing')"


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Gives the checker of a planted library."""
    monkeypatch.syspath_prepend(tmp_path)
    with Lab() as lab:
        yield lambda **how: lab.checker(oracle_from(plant(tmp_path, tmp_path.name, **how)))


def test_a_run_on_a_library_that_lacks_its_compiler_finds_nothing(tmp_path):
    spec = plant(tmp_path, from_numpy=LACKS_CLANG)
    done = shapefuzz(tmp_path, f"run --oracle {spec} --cases 3 --seed 1 --jobs 1", status=125)
    assert "could not start: RuntimeError: clang is missing" in done.stderr
    assert summary(tmp_path)["findings"] == []


@pytest.mark.parametrize(
    ("how", "words"),
    [
        (dict.fromkeys(OPS, LACKS_CLANG), "clang is missing"),
        (dict.fromkeys(OPS, "os._exit(1)"), "exit status 1"),
        ({"ops": ["neg"], "from_numpy": LACKS_CLANG}, "clang is missing"),
    ],
)
def test_a_library_that_fails_whatever_the_op_is_unavailable(start, how, words):
    with pytest.raises(Unavailable, match=f"^numpy .* could not start: .*{words}"):
        start(**how)


@pytest.mark.parametrize(
    ("how", "kind"),
    [
        ({"abs": "raise ValueError('planted')"}, "error"),
        ({"abs": "raise ValueError('planted')", "ops": ["abs"]}, "error"),
        ({"abs": "raise ValueError('planted')", "ops": ["abs", "neg"]}, "error"),
        ({"abs": "os.abort()"}, "crash"),
        (dict.fromkeys(OPS, "return a * 0"), "value"),
        ({"from_numpy": "assert array.dtype != 'float32'"}, "error"),
    ],
)
def test_a_bug_in_the_first_case_is_still_a_finding(start, how, kind):
    checker = start(dtypes=["float32", "int32"], **how)
    [verdict] = checker.check([case([tensor("x", "float32", [3])], [node("y", "abs", "x")])])
    assert verdict.kind == kind


def test_a_sound_library_is_given_one_case_however_many_workers_it_has(start, tmp_path):
    calls = tmp_path / "calls"
    checker = start(from_numpy=f"open({str(calls)!r}, 'a').write('.')")
    checker.refresh()
    checker.check([case([tensor("x", "int32", [3])], [node("y", "neg", "x")])])
    assert calls.read_text() == ".."


@pytest.mark.slow
def test_a_back_end_is_unavailable_only_if_it_refuses_every_graph(tmp_path, monkeypatch):
    (tmp_path / "planted_refusals.py").write_text(
        "def of_all(graph, inputs):\n    raise RuntimeError('clang is missing')\n"
        "def of_add(graph, inputs):\n    assert 'add' not in str(graph.graph)\n    return graph\n"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    with Lab() as lab:
        checker = lab.checker(oracle_from("torch:compile,backend=planted_refusals:of_add"))
        doubled = case([tensor("x", "float32", [3])], [node("y", "add", "x", "x")])
        assert checker.check([doubled])[0].kind == "error"
        with pytest.raises(Unavailable, match=r"(?s)could not start: .*clang is missing"):
            lab.checker(oracle_from("torch:compile,backend=planted_refusals:of_all"))
