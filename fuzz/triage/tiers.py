"""Makes a compiler's failure cheap to run again, and names the part of the compiler at fault."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from shapefuzz.engine.graph.calls import as_called
from shapefuzz.engine.graph.case import Case
from shapefuzz.engine.graph.options import TIERS
from shapefuzz.fuzz.triage.failure import Failure
from shapefuzz.oracles.base import Oracle
from shapefuzz.oracles.judging.checker import Checker

MOST_PARTS = 6  # of one kind, that are switched off one by one
_KINDS = ("decomposition", "passes", "lowerings")  # in the order in which they run


def _first_failing(checker: Checker, failure: Failure, cases: Iterable[Case]) -> Failure:
    for case in cases:
        if case != failure.case and failure.is_like(verdict := checker.check([case])[0]):
            return replace(failure, case=case, verdict=verdict)
    return failure


def cheapest(checker: Checker, failure: Failure) -> Failure:
    """With only the call that fails, at the first tier that fails, and with no needless option."""
    case, place = failure.case, failure.verdict.binding - len(failure.case.bindings)
    if case.calls:
        alone = as_called(case, case.calls[place]) if place >= 0 else replace(case, calls=())
        failure = _first_failing(checker, failure, [alone])
    # What fails at one tier fails at the later ones, so most stop at the first step down.
    for case in reversed(checker.oracle.cheaper(failure.case)):
        verdict = checker.check([case])[0]
        if not verdict.failed:
            break
        failure = Failure(case, verdict, failure.seed)
    tier = tuple(option for option in failure.case.options if option in TIERS)
    return _first_failing(checker, failure, [replace(failure.case, options=tier)])


def _message_or_pass(checker: Checker, oracle: Oracle, case: Case) -> str | None:
    with checker.variant(oracle, fresh=False) as variant:
        [verdict] = variant.check([case])
    return None if verdict.kind == "agree" else verdict.message


def parts_at_fault(checker: Checker, case: Case) -> Iterator[str]:
    """Remarks that name the tier, and the parts without which the case is right."""
    if checker.oracle.tier_of(case) and len(checker.oracle.tiers) > 1:
        yield f"The first tier that fails is {checker.oracle.tier_of(case)}."
    census = checker.oracle.census(case)
    if census is None:
        return
    parts = (_message_or_pass(checker, census, case) or "").partition("parts: ")[2].split()

    def passes_without(some: list[str]) -> bool:
        return _message_or_pass(checker, census.having(without=":".join(some)), case) is None

    # Where the decompositions have passed as a tier, none of them is at fault.
    is_past_them = len(checker.oracle.cheaper(case)) == len(TIERS)
    for kind in _KINDS[is_past_them:]:
        alike = [part for part in parts if part.partition("-")[0].endswith(kind)]
        if not alike or not passes_without(alike):
            continue
        while len(alike) > MOST_PARTS:
            halves = alike[: len(alike) // 2], alike[len(alike) // 2 :]
            if not (half := next(filter(passes_without, halves), None)):
                break
            alike = half
        single = (
            alike if len(alike) == 1 else [x for x in alike[:MOST_PARTS] if passes_without([x])]
        )
        yield f"It passes without {' or '.join(single) or ' and '.join(alike)}."
        return
