"""How the scopes of the shipped bugs agree with their `same_as` labels, which are model-labelled.

    python benchmarks/same_as.py

A pair is labelled if both lead to one finding by `same_as`. It is joined if the case of one lies in
the scope of the other. No library runs, so a case is taken to be cured by the passes that its own
scope names.
"""

from collections import defaultdict
from itertools import combinations

from shapefuzz.regressions.finding import read
from shapefuzz.regressions.shipped import CASES


def holds(bug, other, seen):
    passes = bug.scope.passes
    return bug.scope.holds(seen) and (not passes or not set(passes).isdisjoint(other.scope.passes))


def pairs():
    """The labelled pairs, those of them that are joined, and the other pairs that are."""
    by_library = defaultdict(list)
    for path in sorted(CASES.glob("*/*.case.json")):
        by_library[path.parent].append(read(path).finding)
    labelled, joined, others = [], [], []
    for findings in by_library.values():
        seen = {x.facts.id: x.sighting() for x in findings}
        for a, b in combinations(findings, 2):
            pair = a.facts.id, b.facts.id
            is_labelled = (a.facts.same_as or a.facts.id) == (b.facts.same_as or b.facts.id)
            if is_labelled:
                labelled.append(pair)
            if holds(a, b, seen[b.facts.id]) or holds(b, a, seen[a.facts.id]):
                (joined if is_labelled else others).append(pair)
    return labelled, joined, others


def main():
    labelled, joined, others = pairs()
    print(f"Joined: {len(joined)} of {len(labelled)} labelled pairs, and {len(others)} others.")
    for pair in others:
        print(*pair)


if __name__ == "__main__":
    main()
