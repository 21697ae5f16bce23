"""Whether a night notices that an op or pass with a shipped bug is broken outright.

    python benchmarks/broken_ops.py [--library NAME] [--way WAY] [--seed N] [--tenth] [TARGET]...

Each target is broken in three ways, and each way gets a short night with a fresh history. The night
must exit 1 with a new finding whose case the unchanged library does not fail in that way. A night
in which the plant failed no case is run again with twice the cases. Any miss makes this exit 1.
"""

import argparse
import json
import sys
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from random import Random
from typing import NamedTuple

import onnx
from measuring import adopt_orphans, cpu_seconds, heading, row
from nights import PACKAGE, Night, add_options, nights
from planted.plants import LIBRARIES, WAYS

CAUGHT = "caught"
NEVER_FIRED = "never fired"
FAILED_NO_CASE = "failed no case"  # it fired only in a replay, or where no verdict changed
HIDDEN = "hidden"
ONLY_REGRESSED = "only regressed"  # it was taken for the return of a fixed bug
BROKEN_NIGHT = "broken night"

# Minimising is the dearest part of a night, so it starts with just enough cases to meet its target.
OP_CASES, PASS_CASES, MOST_CASES = 8, 12, 2000
RARELY_MET = {
    "DivMulFusion": 400,
    "NoopElimination": 48,
    "QDQPropagationTransformer": 48,
    "FastGeluFusion": 24,
    "MatMulIntegerToFloatFusion": 24,
    "aten._int_mm": 128,
    "aten.conv3d": 64,
    "aten.conv_transpose3d": 64,
}
# A chain has a pass's pattern only as the parts of these ops, which the stored cases spell out.
ALSO_NEEDS = {
    "FastGeluFusion": "gelu",
    "QuickGeluFusion": "silu",
    "MatMulIntegerToFloatFusion": "dynamic_quantize",
    "QDQPropagationTransformer": "quantize",
    "QDQS8ToU8Transformer": "quantize",
}
# The other passes fire sooner in the family `model`.
NOT_IN_CHAINS = ("DivMulFusion", "NotWhereFusion")


class Target(NamedTuple):
    name: str
    ops: tuple[str, ...]  # shapefuzz's names

    @property
    def library(self):
        return "torch" if "." in self.name else "onnxruntime"

    @property
    def is_pass(self):
        return self.library == "onnxruntime" and not onnx.defs.has(self.name)


class Outcome(NamedTuple):
    target: Target
    way: str
    verdict: str
    cases: int
    status: int


def target_of(finding):
    scope = finding["scope"]
    return next(iter(scope.get("passes") or scope.get("ops") or scope.get("beside", [])), None)


def shipped_targets():
    ops = defaultdict(set)
    for library in LIBRARIES:
        for path in sorted((PACKAGE / "regressions/cases" / library).glob("*.case.json")):
            case = json.loads(path.read_text())
            if name := target_of(case["finding"]):
                ops[name].update(node["op"] for node in case["nodes"])
    return [Target(name, tuple(sorted(ops[name]))) for name in sorted(ops)]


def breakages(targets, ways=WAYS):
    return [(target, way) for target in targets for way in ways]


def tenth(chosen, seed):
    """A tenth of some breakages, which the seed fixes."""
    return sorted(Random(seed).sample(chosen, -(-len(chosen) // 10)))


def first_night(target, seed):
    name, ops = target
    if not target.is_pass:
        return Night(target.library, ops, ("edge",), 1, RARELY_MET.get(name, OP_CASES), seed)
    if name in ALSO_NEEDS:
        ops = (*ops, ALSO_NEEDS[name])
    family = "rewrite" if name in NOT_IN_CHAINS else "model"
    return Night(target.library, ops, (family,), None, RARELY_MET.get(name, PASS_CASES), seed)


def doubled(night):
    families = night.families
    if families == ("model",) and night.cases >= 8 * PASS_CASES:
        families = ("rewrite", "model")  # it may be a pass that no chain has the pattern of
    return night._replace(cases=2 * night.cases, families=families)


def verdict_on(runner, night, result):
    if not result.fired:
        return NEVER_FIRED
    if result.status == 1 and runner.owed_to_plant(night, result):
        return CAUGHT
    if not result.failures or not result.cases_changed_from(runner.unchanged(night)):
        return FAILED_NO_CASE
    if result.status not in (0, 1):
        return BROKEN_NIGHT
    return ONLY_REGRESSED if result.having("regressed") else HIDDEN


def outcomes_of(runner, target, ways, seed):
    """Each way starts with the number of cases that the one before came to."""
    night, found = first_night(target, seed), []
    for way in ways:
        while True:
            result = runner.run(night, f"{way}:{target.name}")
            verdict = verdict_on(runner, night, result)
            if verdict not in (NEVER_FIRED, FAILED_NO_CASE) or 2 * night.cases > MOST_CASES:
                break
            night = doubled(night)
        found.append(Outcome(target, way, verdict, night.cases, result.status))
    return found


def outcomes(chosen, seed, at_once=1, keep=None):
    """Yields one for each of some breakages."""
    ways = defaultdict(list)
    for target, way in chosen:
        ways[target].append(way)
    with nights(keep) as runner, ThreadPoolExecutor(at_once) as pool:
        for found in pool.map(lambda target: outcomes_of(runner, target, ways[target], seed), ways):
            yield from found


def chosen_by(parser, options):
    if options.op:
        targets = [Target(name, tuple(options.op.split(","))) for name in options.targets]
    else:
        targets = [t for t in shipped_targets() if t.name in options.targets or not options.targets]
    if unknown := set(options.targets) - {target.name for target in targets}:
        parser.error(f"no shipped bug has the target {min(unknown)}, so it needs --op")
    targets = [target for target in targets if options.library in (None, target.library)]
    if not targets:
        parser.error("these options leave no target")
    chosen = breakages(targets, options.way or WAYS)
    return tenth(chosen, options.seed) if options.tenth else chosen


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help="such as Where or aten.tril")
    parser.add_argument("--way", choices=WAYS, action="append", help="by default all")
    parser.add_argument("--op", metavar="NAME,...", help="in place of the stored cases' ops")
    parser.add_argument("--tenth", action="store_true", help="only a tenth, which the seed fixes")
    add_options(parser, LIBRARIES)
    options = parser.parse_args()
    chosen, totals = chosen_by(parser, options), defaultdict(Counter)
    adopt_orphans()
    heading("Target", "Way", "Cases", "Exit", "Outcome")
    for outcome in outcomes(chosen, options.seed, options.at_once, options.keep):
        row(outcome.target.name, outcome.way, outcome.cases, outcome.status, outcome.verdict)
        totals[outcome.target.library, outcome.way][outcome.verdict] += 1
    verdicts = CAUGHT, HIDDEN, ONLY_REGRESSED, BROKEN_NIGHT, FAILED_NO_CASE, NEVER_FIRED
    heading("Library", "Way", *map(str.capitalize, verdicts))
    for (library, way), counts in sorted(totals.items()):
        row(library, way, *(counts[verdict] for verdict in verdicts))
    caught = sum(counts[CAUGHT] for counts in totals.values())
    print(f"\nCaught {caught} of {len(chosen)}, in {cpu_seconds():.0f} CPU seconds.")
    sys.exit(0 if caught == len(chosen) else 1)


if __name__ == "__main__":
    main()
