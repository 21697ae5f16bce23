"""What a case may say about memory, and which writes a gradient may pass."""

from collections.abc import Mapping, Sequence
from typing import Any

from shapefuzz.engine.errors import CaseError, at
from shapefuzz.engine.graph.case import ARGUMENT, IN_PLACE, OUT, WRITES, Case, Gradients, Node
from shapefuzz.engine.graph.regions import Region, is_view, may_be_view
from shapefuzz.engine.ops import DEFINITIONS
from shapefuzz.engine.ops.base import Saves
from shapefuzz.engine.ops.reshaping import Copy


def check_memory(case: Case) -> None:
    """The rules that need no evaluation."""
    if case.invalid:
        raise CaseError("an invalid case has no writes, and says nothing of memory")
    passed = {x.name for x in case.inputs if not x.constant}
    for node in case.nodes:
        op = DEFINITIONS[node.op]
        with at(f"node {node.name!r}"):
            if node.memory == IN_PLACE and node.among_scalars(node.args)[:1] != [node.into]:
                raise CaseError("in place, it writes into its first operand")
            if (node.memory in WRITES) != bool(node.into):
                raise CaseError(f'"into" goes with the "memory" {" or ".join(map(repr, WRITES))}')
            if node.into and (op.has_several_results or op.is_random):
                raise CaseError(
                    f"{op.name} cannot write its result; follow it with a copy that does"
                )
            if node.memory and not node.into and not may_be_view(op):
                raise CaseError(f"{op.name} cannot be a view")
            if node.memory == ARGUMENT and not passed.issuperset(node.args):
                raise CaseError("an argument is a view of an input fed at run time, or of another")
        passed.update(node.results if node.memory == ARGUMENT else ())


def _saved(node: Node, regions: Mapping[str, Region]) -> list[Region]:
    """What autograd may keep for the node's gradient. In place, it keeps a copy of the first."""
    op, operands = DEFINITIONS[node.op], [regions[name] for name in node.args]
    kept = list(enumerate(operands))[node.memory == IN_PLACE :]
    if op.is_view or is_view(node) or op.saves is Saves.NOTHING:
        data = range(len(operands))[op.data]
        return [x for place, x in kept if place not in data]
    return [x for _, x in kept]


def check_differentiable(
    nodes: Sequence[Node], wanted: Gradients, regions: Mapping[str, Region], made: Mapping[str, Any]
) -> None:
    """Refuses each write that autograd may refuse. `made` has the type of each op's own result."""
    live = {regions[name] for name in wanted.wrt}
    barred = dict.fromkeys(live, "a gradient is taken with respect to it")
    if wanted.cotangent:
        barred[regions[wanted.cotangent]] = "it is the cotangent"
    fragile: dict[Region, str] = {}  # the roots that take only writes which need no gradient
    for node in nodes:
        op, root = DEFINITIONS[node.op], regions[node.name].root
        is_live = root in live or any(regions[name].root in live for name in node.args)
        for x in _saved(node, regions) if is_live else ():
            reason = f"{node.name!r} may have saved it for its gradient"
            barred = dict.fromkeys([x.root, *x.root.sources], reason) | barred
        if node.into:
            problem = barred.get(root)
            if is_live and not problem:
                problem = fragile.get(root) or _not_recorded(node, made[node.name], root)
            if problem:
                raise CaseError(
                    f"gradients: node {node.name!r} writes to {root.name!r}, but {problem}"
                )
        elif is_view(node) and op.has_several_results:
            fragile[root] = f"autograd allows no write under the several views of {node.name!r}"
        elif is_view(node) and regions[node.name].dtype is not root.dtype:
            fragile[root] = f"autograd does not follow {node.name!r}, a view as another dtype"
        for name in node.results if is_live and not is_view(node) else ():
            y = regions[name]
            live.update([y.root] if y.dtype.is_float else ())
            if op.saves is Saves.ALL and not op.is_view:
                reason = f"{node.name!r} may have saved its result for its gradient"
                barred = dict.fromkeys([y.root, *y.root.sources], reason) | barred


def _not_recorded(node: Node, result: Any, root: Region) -> str | None:
    if isinstance(DEFINITIONS[node.op], Copy):
        return None
    if node.memory == OUT:
        return "autograd records no op that has an `out`; follow it with a copy that writes"
    return "its result is no float" if root.dtype.is_float and not result.dtype.is_float else None
