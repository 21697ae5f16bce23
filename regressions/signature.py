"""The key under which failures count as the same bug.

It is worked out from a case and its verdict whenever it is needed, and never stored, so that a
change here regroups old findings and new ones alike.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from hashlib import blake2b
from itertools import compress
from typing import NamedTuple

from shapefuzz.engine.errors import CaseError
from shapefuzz.engine.graph.case import ARGUMENT, Case, Node
from shapefuzz.engine.graph.regions import is_view
from shapefuzz.engine.numerics.dtypes import DType
from shapefuzz.engine.ops import DEFINITIONS
from shapefuzz.engine.values.evaluate import evaluate
from shapefuzz.oracles.base import Oracle, Values
from shapefuzz.oracles.judging.footprint import size_of
from shapefuzz.oracles.judging.trial import HUGE_BYTES
from shapefuzz.regressions.symptom import ALIASED, LEAKING, MISSIGNED, OF_A_DEFECT, Symptom


class Signature(NamedTuple):
    oracle: str
    symptom: Symptom
    ops: tuple[str, ...]
    traits: tuple[str, ...]

    def among(self, known: Collection["Signature"]) -> "Signature | None":
        """Itself, or else one that differs only by the wildcards in its wording."""
        if self in known:
            return self
        alike = (key for key in known if key._replace(symptom=self.symptom) == self)
        return min((key for key in alike if key.symptom.covers(self.symptom)), default=None)

    def may_shrink_to(self, other: "Signature") -> bool:
        is_alike = self.oracle == other.oracle and other.symptom.covers(self.symptom)
        return is_alike and set(other.ops) <= set(self.ops)

    def new_id(self) -> str:
        parts = [self.oracle, *self.symptom, *self.ops, *self.traits]
        digest = blake2b("\0".join(parts).encode(errors="replace"), digest_size=4).hexdigest()
        words = "-".join([self.oracle.partition(",")[0], *self.ops[-1:]])
        return f"{re.sub(r'[^A-Za-z0-9_]+', '-', words)[:100]}-{digest}"


def _dtype_family(dtypes: list[DType]) -> str:
    if any(dtype.is_half for dtype in dtypes):
        return "half"
    return "float" if any(dtype.is_float for dtype in dtypes) else "integer"


def _promotion_traits(nodes: Sequence[Node]) -> tuple[str, ...]:
    """The minimiser keeps a scalar only if a tensor passes, and promotion only if casts pass."""
    return tuple(sorted({"scalar" if n.scalars else "promotion" for n in nodes if n.promotion}))


def _values(oracle: Oracle, case: Case) -> list[Values]:
    """For their dtypes and shapes alone, so no element is computed unless a constraint needs it."""
    try:
        return [evaluate(case, binding, on_demand=True) for binding in case.bindings]
    except CaseError:
        return [evaluate(case, binding, oracle.numerics_for(case)) for binding in case.bindings]


def _of_writes(oracle: Oracle, case: Case, how: Symptom) -> Signature:
    """The minimiser keeps a write only if plain ops pass. A compiler's bug is then in how it
    follows memory, so arithmetic, dtypes and the order of the nodes tell nothing.
    """

    def tells(node: Node) -> bool:
        op = DEFINITIONS[node.op]
        is_plain = op.is_elementwise or op.reads_only_shape
        return not is_plain or (oracle.eager and bool(node.into))

    ops = sorted({oracle.kernel_of(node) for node in case.nodes if tells(node)})
    traits = {
        "write": True,
        "aliased inputs": any(node.memory == ARGUMENT for node in case.nodes),
        "gradient": case.gradients,
        "dynamic": case.dims and not oracle.eager,
    }
    return Signature(oracle.label, how, tuple(ops), tuple(compress(traits, traits.values())))


def _of_fusion(oracle: Oracle, case: Case, how: Symptom) -> Signature | None:
    """An op that goes wrong only when something is fused into it does so with any arithmetic and
    any view, so those tell nothing.
    """
    telling = [n for n in case.nodes if not (DEFINITIONS[n.op].is_elementwise or is_view(n))]
    if not telling or len(telling) == len(case.nodes):
        return None
    traits = {"fused": True, "gradient": case.gradients, "dynamic": case.dims}
    ops = tuple(sorted(set(map(oracle.kernel_of, telling))))
    return Signature(oracle.label, how, ops, tuple(compress(traits, traits.values())))


def signature(
    oracle: Oracle,
    case: Case,
    how: Symptom,
    node: str | None,
    optimiser_pass: str | None = None,
) -> Signature:
    """`node` is the first value that went wrong, if that is known."""
    if how.wording and how.kind in (OF_A_DEFECT, "crash"):
        return Signature(oracle.label, how, (), ())
    if (own := oracle.traits_of(case)) is not None:
        return Signature(oracle.label, how, (), () if how.wording else own)
    if optimiser_pass:
        # A rewrite that gets a shape wrong also shows as the refusal of any op that comes later.
        spoilt = "value" if how.kind == "value" else "graph"
        ops = (*oracle.subjects_of(optimiser_pass, case), optimiser_pass)
        return Signature(oracle.label, Symptom(spoilt, ""), ops, ("pass",))
    if case.writes and not how.wording:
        return _of_writes(oracle, case, how)
    if oracle.tiers and node in case.outputs and not (case.gradients or case.writes):
        # Other outputs may be needed only to make a loop worth vectorising.
        case = replace(case, outputs=(str(node),)).pruned()
    culprit = [n for n in case.nodes if node in n.results and oracle.eager]
    nodes = culprit or case.nodes
    ops = tuple(dict.fromkeys(map(oracle.kernel_of, nodes)))
    if how == ALIASED and not oracle.eager:  # any view may lead to the result that is not fresh
        ops = tuple(dict.fromkeys(oracle.kernel_of(n) for n in nodes if not is_view(n))) or ops
    if oracle.tiers and how == Symptom("value", "") and (fused := _of_fusion(oracle, case, how)):
        return fused
    if how in (LEAKING, MISSIGNED, ALIASED):
        return Signature(oracle.label, how, ops, ())
    if how.wording:
        # A library's own words identify an error better than the graph around it does.
        return Signature(oracle.label, how, tuple(n.op for n in culprit), _promotion_traits(nodes))
    runs = _values(oracle, replace(case, gradients=None))
    names = [
        name for n in nodes for name in (*n.args, *n.results) if name in runs[0]
    ] or case.outputs
    tensors = [values[name] for values in runs for name in names]
    traits = {
        "gradient": case.gradients and not culprit,
        "dynamic": case.dims and not oracle.eager,
        "huge": any(size_of(x) >= HUGE_BYTES for x in tensors),
        "large": case.scouted,
        "empty": any(x.elements.count == 0 for x in tensors),
        str(case.invalid): case.invalid,
        # The minimiser keeps a spelling only if the plain op does not fail.
        **{node.spelling: True for node in nodes if node.spelling},
        **dict.fromkeys(_promotion_traits(nodes), True),
    }
    # A fault in promotion shows with any operand that is narrower than the result.
    if how.kind == "value" and not any(map(traits.get, ("huge", "empty", "promotion"))):
        traits[_dtype_family([x.dtype for x in tensors])] = True
    return Signature(oracle.label, how, ops, tuple(name for name, holds in traits.items() if holds))
