"""Findings that are one bug though their signatures differ.

A kernel that was not written for empty tensors refuses one, leaves the result of another unwritten
and gets the shape of a third wrong, and several ops may reach one check that such a tensor fails.
A formula that overflows on the way does so in each dtype. Each spelling of a node may be refused in
words of its own.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from shapefuzz.engine.ops import DEFINITIONS
from shapefuzz.regressions.finding import Finding
from shapefuzz.regressions.symptom import ANY_WORD, MISSIGNED, OF_A_DEFECT

FEWEST_WORDS = 10  # of an error that is still told from others when any one of them is left out
_OVERFLOWED = re.compile(r" is -?inf, expected -?\d")


def _code(finding: Finding) -> tuple[object, ...]:
    """What of the library the case runs. Arithmetic beside another op only feeds it."""
    case, oracle = finding.case, finding.oracle()
    telling = [node for node in case.nodes if not DEFINITIONS[node.op].is_elementwise]
    ops = frozenset(map(oracle.kernel_of, telling or case.nodes))
    return ops, bool(case.gradients), bool(case.dims and not oracle.eager)


def _marks(finding: Finding) -> Iterator[object]:
    """Two findings that share one are the same bug."""
    case, facts = finding.case, finding.facts
    if facts.optimiser_pass and facts.symptom.wording:  # one slip of a pass may reach many ops
        yield facts.optimiser_pass, facts.symptom
    if facts.optimiser_pass or facts.kernel or facts.symptom.kind == OF_A_DEFECT:
        return
    # The minimiser keeps an empty input only if the failure needs it.
    if any(0 in x.sizes(binding) for x in case.inputs for binding in case.bindings):
        # A crash is too grave to be counted under a refusal.
        yield "empty", _code(finding), facts.kind == "crash"
        if words := facts.symptom.wording.split():
            yield facts.symptom
        if len(words) >= FEWEST_WORDS:  # one may be the name of the op
            yield from ((*words[:i], ANY_WORD, *words[i + 1 :]) for i in range(len(words)))
    elif facts.symptom == MISSIGNED and case.nodes:  # any earlier node only makes the zero
        yield MISSIGNED, finding.oracle().kernel_of(case.nodes[-1])
    elif facts.kind == "value" and len(case.nodes) == 1 and _OVERFLOWED.search(facts.message):
        yield "overflow", _code(finding)
    elif facts.kind == "error" and len(case.nodes) == 1:
        [node], inputs = case.nodes, [(x.type, x.layout, x.constant) for x in case.inputs]
        yield repr((replace(node, args=(), spelling=None), inputs, case.gradients, case.options))


def are_one_bug(new: Finding, old: Finding) -> bool:
    if new.facts.oracle != old.facts.oracle:
        return False
    return bool(new.signature().among([old.signature()]) or {*_marks(new)} & {*_marks(old)})
