"""Makes a compiler's failure cheap to run again, and names the part of the compiler at fault."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from shapefuzz.engine.graph.calls import as_called
from shapefuzz.engine.graph.case import Case
from shapefuzz.engine.graph.options import TIERS
from shapefuzz.fuzz.triage.failure import Failure
from shapefuzz.oracles.base import Oracle
from shapefuzz.oracles.judging.checker import Checker
from shapefuzz.oracles.judging.verdict import Verdict
from shapefuzz.regressions.signature import Signature
from shapefuzz.regressions.symptom import Symptom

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


class _Parts:
    """The decompositions, passes and lowerings that a case meets."""

    def __init__(self, checker: Checker, case: Case) -> None:
        self._checker, self._case = checker, case
        self._census = census = checker.oracle.census(case)
        self.names = self._on(census).message.partition("parts: ")[2].split() if census else []

    def _on(self, oracle: Oracle) -> Verdict:
        with self._checker.variant(oracle, fresh=False) as variant:
            return variant.check([self._case])[0]

    def passes_without(self, names: Sequence[str]) -> bool:
        assert self._census is not None
        return self._on(self._census.having(without=":".join(names))).kind == "agree"

    def each_enough(self, names: list[str]) -> list[str]:
        """Of some that together are enough to switch off, those that are so alone."""
        while len(names) > MOST_PARTS:
            halves = names[: len(names) // 2], names[len(names) // 2 :]
            names = next(filter(self.passes_without, halves), [])
        return [name for name in names if len(names) == 1 or self.passes_without([name])]


def parts_at_fault(checker: Checker, case: Case) -> list[str]:
    """Those without any one of which the case is right."""
    parts = _Parts(checker, case)
    # Where the decompositions have passed as a tier, none of them is at fault.
    is_past_them = len(checker.oracle.cheaper(case)) == len(TIERS)
    for kind in _KINDS[is_past_them:]:
        alike = [name for name in parts.names if name.partition("-")[0].endswith(kind)]
        if alike and parts.passes_without(alike):
            return parts.each_enough(alike)
    return []


def is_one_parts(failure: Failure) -> bool:
    """Whether a part that cures it identifies its bug. With more nodes, a lowering that is off may
    cure it only because nothing is fused across it.
    """
    case = failure.case
    return len(case.nodes) == 1 and not case.writes and failure.symptom == Symptom("value", "")


def of_a_known_part(
    checker: Checker, failure: Failure, known: Collection[Signature]
) -> Signature | None:
    """The known bug, if any, whose part is at fault here too."""
    of_parts = (key for key in known if key.traits == ("pass",))
    named = (failure.signature(checker.oracle, key.ops[-1]) for key in of_parts)
    keys = {key.ops[-1]: key for key in named if key in known}
    if not keys or not is_one_parts(failure):
        return None
    parts = _Parts(checker, failure.case)
    return next((keys[x] for x in parts.names if x in keys and parts.passes_without([x])), None)
