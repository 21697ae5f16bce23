"""When a compile that the end of a run cuts off has hung."""

import math
from types import SimpleNamespace

from driving import shapefuzz, summary
from planted_numpy import SLEEPS, plant


def test_a_third_partys_compiler_that_hangs_mid_run_makes_it_red(tmp_path):
    spec = plant(tmp_path, ops=["add"])
    hangs = f"_kept().append(0)\n    if len(_kept()) > 30: {SLEEPS}"
    with (tmp_path / "planted_runtime.py").open("a") as runtime:
        runtime.write(f"\ndef jit(function):\n    {hangs}\n    return function\n")
    run = f"run --family edge --jobs 1 --time 7s --timeout 3s --oracle {spec}"
    shapefuzz(tmp_path, run, status=1)
    [finding] = summary(tmp_path)["findings"]
    assert finding["kind"] == "timeout" and "no progress" in finding["message"]


def test_a_program_is_measured_against_those_of_its_tier_and_size():
    from shapefuzz.oracles.process.pace import Hang, Pace

    pace = Pace(timeout=10, compile_seconds=120)
    pace.note(SimpleNamespace(own=1, stillest=0), "aot_eager", 50)
    assert pace.hang("aot_eager", 50) == Hang(still=10, own=30)
    assert pace.hang("inductor", 50) == Hang(still=10, own=math.inf)
    pace.note(SimpleNamespace(own=6, stillest=5), "inductor", 10)
    assert pace.hang("inductor", 50) == Hang(still=15, own=300)
    assert Pace(timeout=10, compile_seconds=0).hang() == Hang()
