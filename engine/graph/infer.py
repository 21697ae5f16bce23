"""Infers the type of every value in a case, with ranges and wildcards where sizes vary."""

from collections.abc import Mapping, Sequence
from typing import Any

from shapefuzz.engine.errors import CaseError
from shapefuzz.engine.graph.case import Case, Node, gradient_name
from shapefuzz.engine.graph.dims import Type, check_extent, limits
from shapefuzz.engine.graph.lowering import result_types


class blaming:
    """Adds the node and the types of its operands to the message of a CaseError."""

    def __init__(self, node: Node, operands: Sequence[Any]) -> None:
        self._node, self._operands = node, operands

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, CaseError):
            types = ", ".join(str(Type(x.dtype, x.shape)) for x in self._operands[:8])
            error.args = (f"node {self._node.name!r}, {self._node.op}({types}): {error}",)


def valid_nodes(case: Case) -> tuple[Node, ...]:
    return case.nodes[:-1] if case.invalid else case.nodes


def infer(case: Case) -> dict[str, Type]:
    """The types under all bindings at once. The broken node of an invalid case has none."""
    if not case.inferred:
        types = {x.name: x.type for x in case.inputs}
        for node in valid_nodes(case):
            operands = [types[name] for name in node.args]
            with blaming(node, operands):
                results = result_types(node, operands)
                for result in results:
                    check_extent([limits(dim)[0] for dim in result.shape])
            results = [types[node.into]] if node.into else results
            types.update(zip(node.results, results, strict=True))
        note_types(case, types)
    return dict(case.inferred)


def note_types(case: Case, types: Mapping[str, Type]) -> None:
    """Spares `infer` its work, given the types of the case's inputs and valid nodes."""
    case.inferred.update(types)
    for name in case.gradients.wrt if case.gradients else ():
        case.inferred[gradient_name(name)] = types[name]
