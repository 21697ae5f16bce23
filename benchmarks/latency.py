"""How long people wait: for a failing case to be minimised, and for commands that run no library.

    python benchmarks/latency.py

On ONNX Runtime the cases are the first that fail in a run with seed 1. Eager torch fails none, so
each of its cases is the first that one of the planted faults fails.
"""

import statistics
import tempfile
import time
from itertools import islice

from measuring import SHAPEFUZZ, SMALL_FAMILIES, batches, heading, measured, row
from planted.planting import all_faults, interpreter

from shapefuzz.fuzz.campaign.recipe import Recipe
from shapefuzz.fuzz.seeds.writing import seed_of
from shapefuzz.fuzz.triage.failure import Failure
from shapefuzz.fuzz.triage.inquiry import minimised
from shapefuzz.oracles.judging.checker import Lab
from shapefuzz.oracles.spec import oracle_from

CASES = 15


def failures(checker, families, most=None):
    plan = Recipe(1, families=families).plan(checker.oracle)
    for indices in batches(200, most):
        tokens = list(map(plan.token, indices))
        cases = [token.case() for token in tokens]
        for token, case, verdict in zip(tokens, cases, checker.check(cases)):
            if verdict.failed:
                yield Failure(case, verdict, str(seed_of(token, checker.oracle.label)))


def timed(oracle, families, count, most=None):
    """Seconds, and nodes before and after. Confirming in fresh workers is part of the time."""
    with Lab() as lab:
        checker = lab.checker(oracle)
        for failure in list(islice(failures(checker, families, most), count)):
            start = time.monotonic()
            finding = minimised(checker, failure)
            seconds = time.monotonic() - start
            yield seconds, len(failure.case.nodes), len(finding.case.nodes), failure.seed, oracle


def as_a_command(seed, oracle, folder):
    command = [*SHAPEFUZZ, "minimise", seed, "--oracle", oracle.label, "--python", oracle.python]
    return measured(command, folder).wall


def main(folder):
    faults = [name for name, fault in all_faults().items() if fault.catalogue == "general"]
    planted = (oracle_from("torch", str(interpreter(name, folder))) for name in faults)
    on_torch = (result for oracle in planted for result in timed(oracle, SMALL_FAMILIES, 1, 1000))
    on_onnxruntime = timed(oracle_from("onnxruntime"), ("edge", "dynamic", "rewrite"), CASES)
    heading(
        "Minimising on", "Cases", "Median s", "Most s", "Nodes before", "After", "As a command, s"
    )
    for name, results in ("torch", islice(on_torch, CASES)), ("ONNX Runtime", on_onnxruntime):
        seconds, before, after, seeds, oracles = zip(*results)
        on_torch.close()  # its last library is still running
        whole = statistics.median(as_a_command(*pair, folder) for pair in zip(seeds, oracles))
        cells = statistics.median(seconds), max(seconds), *map(statistics.mean, (before, after))
        row(
            name,
            len(seconds),
            *"{:.2f} {:.2f} {:.1f} {:.1f}".format(*cells).split(),
            f"{whole:.2f}",
        )
    heading("Command", "Median s")
    for words in "--help", "show g1-edge-1":
        times = [measured([*SHAPEFUZZ, *words.split()], folder).wall for _ in range(9)]
        row(f"`shapefuzz {words}`", f"{statistics.median(times):.2f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)
