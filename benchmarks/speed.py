"""Cases for each CPU second at five ops, beside NNSmith and beside bare torch.

    python benchmarks/speed.py [ROUNDS]

Each round measures them all in turn, so that a machine whose speed drifts treats them alike. A
fuzzer's rate is the difference between a long run and a short one, which leaves start-up out.
NNSmith runs each graph eagerly and then through TorchScript, and shapefuzz only eagerly.
"""

import json
import os
import re
import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path

from measuring import SMALL, SMALL_FAMILIES, campaign, environment, heading, measured, row, sizes

from shapefuzz.fuzz.generator.profile import Profile, guiding
from shapefuzz.fuzz.plan import Plan
from shapefuzz.oracles.program import Program
from shapefuzz.oracles.spec import oracle_from
from shapefuzz.oracles.trial import Trial

SHORT, LONG = 1, 21  # seconds
NNSMITH_MEMORY = 12 * 2**30
BARE_CASES = 10_000


class Nnsmith:
    def __init__(self):
        self.home = environment("nnsmith")
        self.sizes = json.loads(
            self._run("python", Path(__file__).with_name("nnsmith_sizes.py").absolute())
            .output.strip()
            .splitlines()[-1]
        )

    def _run(self, program, *arguments):
        def cap():
            resource.setrlimit(resource.RLIMIT_AS, (NNSMITH_MEMORY, NNSMITH_MEMORY))

        settings = {"XDG_CACHE_HOME": str(self.home / "cache"), "OMP_NUM_THREADS": "1"}
        with tempfile.TemporaryDirectory() as folder:
            command = [self.home / "bin" / program, *arguments]
            return measured(command, folder, env=os.environ | settings, preexec_fn=cap)

    def fuzz(self, seconds, seed):
        options = "mgen.max_nodes=5 model.type=torch backend.type=torchjit fuzz.root=root"
        cost = self._run(
            "nnsmith.fuzz", f"fuzz.time={seconds}s", f"fuzz.seed={seed}", *options.split()
        )
        total = re.search(r"Total (\d+) testcases", cost.output)
        if not total:
            sys.exit(f"NNSmith did not finish:\n{cost.output[-3000:]}")
        return int(total[1]), cost.cpu


class Shapefuzz:
    def __init__(self, words):
        self.words, self.summary = words, None

    def fuzz(self, seconds, seed):
        words = f"--oracle torch --jobs 1 --time {seconds}s --seed {seed} {SMALL} {self.words}"
        cost, self.summary = campaign(words)
        return self.summary["verdicts"]["agree"], cost.cpu


def rate(fuzzer, seed):
    (few, start), (many, whole) = fuzzer.fuzz(SHORT, seed), fuzzer.fuzz(LONG, seed)
    return (many - few) / (whole - start)


def bare_programs(seed):
    """The first programs of the five-op run with this seed, and a scope in which they run."""
    oracle = oracle_from("torch")
    plan = Plan(seed, SMALL_FAMILIES, Profile(min_ops=5, numerics=guiding([oracle.numerics])))
    programs = [Program(standalone=False) for _ in range(BARE_CASES)]
    for index, program in enumerate(programs):
        oracle.translate([Trial(oracle, *plan.token(index).built()).case], program)
    scope = {}
    exec("\n".join([*oracle.runtime, oracle.start()]), scope)
    return programs, scope


def bare_rates(programs, scope):
    """With and without Python's compiling of the text. Nothing is read back or checked."""
    start = time.process_time()
    codes = [compile(program.text, "<program>", "exec") for program in programs]
    compiled = time.process_time()
    for program, code in zip(programs, codes):
        scope["DATA"] = program.data
        exec(code, scope)
        try:
            list(scope["run"]())
        except (RuntimeError, IndexError, ValueError):
            continue  # torch refuses the invalid family
    end = time.process_time()
    return len(programs) / (end - start), len(programs) / (end - compiled)


def spread(values, digits=0):
    middle, low, high = (f"{f(values):,.{digits}f}" for f in (statistics.median, min, max))
    return f"{middle} ({low} to {high})"


def main(rounds=5):
    peer, five, usual = Nnsmith(), Shapefuzz("--min-ops 5"), Shapefuzz("")
    bare = bare_programs(1)
    bare_rates(*bare)  # torch sets each kernel up on first use
    results = [
        (rate(peer, seed), rate(five, seed), *bare_rates(*bare), rate(usual, seed))
        for seed in range(1, rounds + 1)
    ]
    theirs, ours, from_text, from_code, plain = zip(*results)
    heading("Runs", "Cases a CPU second", "Ops a case", "Elements checked a case")
    row(
        "NNSmith, eager and TorchScript",
        spread(theirs, 1),
        f"{peer.sizes['ops']:.1f}",
        f"{peer.sizes['checked']:,.0f}",
    )
    row("shapefuzz, eager, `--min-ops 5`", spread(ours), *sizes(five.summary))
    row("shapefuzz, eager, 1 to 5 ops", spread(plain), *sizes(usual.summary))
    row("Bare torch, from the programs' text", spread(from_text), sizes(five.summary)[0], 0)
    row("Bare torch, from compiled Python", spread(from_code), sizes(five.summary)[0], 0)
    heading("Ratio, at five ops", "Median (range)")
    for name, above, below in (
        ("shapefuzz's rate over NNSmith's", ours, theirs),
        ("shapefuzz's cost over bare torch's, from text", from_text, ours),
        ("shapefuzz's cost over bare torch's, from compiled Python", from_code, ours),
    ):
        row(name, spread([a / b for a, b in zip(above, below)], 1))
    median, mean, most = peer.sizes["tensors"]
    print(f"\nElements of NNSmith's tensors: median {median:,.0f}, mean {mean:,.0f}, most {most:,}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
