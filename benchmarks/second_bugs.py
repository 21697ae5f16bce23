"""Whether a night reports a subtle second bug in an op or pass that has a shipped one.

    python benchmarks/second_bugs.py [--library NAME] [--seed N] [--at-once N] [BUG]...

Each planted bug gets a night that is narrowed to its op, and so does the unchanged library. The bug
failed a case if their counts of verdicts differ. It was reported if its night exits 1 with a new
finding that the other lacks: one whose case the unchanged library does not fail in that way.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from measuring import adopt_orphans, cpu_seconds, heading, row
from nights import Night, add_options, nights
from planted.plants import LIBRARIES, second_bugs


class Outcome(NamedTuple):
    failed_cases: int
    is_reported: bool
    status: int
    taken_for: list[str]  # the other findings that gained hits


def outcome_of(runner, night, name):
    result, unchanged = runner.run(night, name), runner.unchanged(night)
    hits = {finding["id"]: finding["hits"] for finding in unchanged.findings}
    # Ids cannot say what the unchanged night lacks, since a real bug may get the same one.
    new = runner.owed_to_plant(night, result)
    others = [finding for finding in result.findings if finding not in new]
    taken_for = [f["id"] for f in others if f["hits"] > hits.get(f["id"], 0)]
    is_reported = result.status == 1 and bool(new)
    return Outcome(result.cases_changed_from(unchanged), is_reported, result.status, taken_for)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="BUG", help="by default all")
    add_options(parser, LIBRARIES)
    options = parser.parse_args()
    chosen = {
        name: Night(library, bug.ops, bug.families, bug.max_ops, bug.cases, options.seed)
        for library in ([options.library] if options.library else LIBRARIES)
        for name, bug in second_bugs(library).items()
        if name in options.names or not options.names
    }
    if unknown := set(options.names) - set(chosen):
        parser.error(f"there is no second bug {min(unknown)}")
    adopt_orphans()
    outcomes = []
    heading("Planted bug", "Library", "Cases", "Failed", "Reported", "Exit", "Taken for")
    with nights(options.keep) as runner, ThreadPoolExecutor(options.at_once) as pool:
        results = pool.map(lambda name: outcome_of(runner, chosen[name], name), chosen)
        for (name, night), outcome in zip(chosen.items(), results):
            outcomes.append(outcome)
            counts = night.cases, outcome.failed_cases
            reported = "yes" if outcome.is_reported else "no"
            row(name, night.library, *counts, reported, outcome.status, " ".join(outcome.taken_for))
    met = [outcome for outcome in outcomes if outcome.failed_cases or outcome.is_reported]
    reported = sum(outcome.is_reported for outcome in met)
    print(f"\nOf {len(outcomes)} planted bugs, {len(met)} failed a case.")
    print(f"Of those, {reported} were reported as new and {len(met) - reported} were hidden.")
    if broken := sum(outcome.status not in (0, 1) for outcome in outcomes):
        print(f"{broken} of the nights could not do their job, and so tell nothing.")
    print(f"It took {cpu_seconds():.0f} CPU seconds.")


if __name__ == "__main__":
    main()
