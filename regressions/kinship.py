"""Findings that are one bug though their signatures differ.

A kernel that was not written for empty tensors refuses one, leaves the result of another unwritten
and gets the shape of a third wrong. And several ops may reach one check that an empty tensor fails.
"""

from collections.abc import Iterator

from shapefuzz.engine.ops import DEFINITIONS
from shapefuzz.regressions.finding import Finding
from shapefuzz.regressions.symptom import OF_A_DEFECT


def _edges(finding: Finding) -> Iterator[object]:
    case, facts = finding.case, finding.facts
    # The minimiser keeps an empty input only if the failure needs it.
    is_empty = any(0 in x.sizes(binding) for x in case.inputs for binding in case.bindings)
    if not is_empty or facts.optimiser_pass or facts.symptom.kind == OF_A_DEFECT:
        return
    if facts.symptom.wording:
        yield facts.symptom
    telling = [node for node in case.nodes if not DEFINITIONS[node.op].is_elementwise]
    oracle = finding.oracle()
    ops = frozenset(map(oracle.kernel_of, telling or case.nodes))
    # A crash is too grave to be counted under a refusal.
    yield ops, facts.kind == "crash", bool(case.gradients), bool(case.dims and not oracle.eager)


def are_one_bug(new: Finding, old: Finding) -> bool:
    if new.facts.oracle != old.facts.oracle:
        return False
    if new.signature().among([old.signature()]):
        return True
    ours = set(_edges(new))
    return bool(ours) and not new.facts.kernel and not ours.isdisjoint(_edges(old))
