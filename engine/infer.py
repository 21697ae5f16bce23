"""Infers the type of every value in a case, with ranges and wildcards where sizes vary."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from shapefuzz.engine.case import Case, Node, gradient_name
from shapefuzz.engine.dims import Type, check_extent, limits
from shapefuzz.engine.errors import CaseError
from shapefuzz.engine.ops import DEFINITIONS


@contextmanager
def blaming(node: Node, operands: Sequence[Any]) -> Iterator[None]:
    """Adds the node and the types of its operands to the message of a CaseError."""
    try:
        yield
    except CaseError as error:
        types = ", ".join(str(Type(x.dtype, x.shape)) for x in operands[:8])
        error.args = (f"node {node.name!r}, {node.op}({types}): {error}",)
        raise


def valid_nodes(case: Case) -> tuple[Node, ...]:
    return case.nodes[:-1] if case.invalid else case.nodes


def infer(case: Case) -> dict[str, Type]:
    """The types under all bindings at once. The broken node of an invalid case has none."""
    types = {x.name: x.type for x in case.inputs}
    for node in valid_nodes(case):
        operands = [types[name] for name in node.args]
        with blaming(node, operands):
            result = types[node.name] = DEFINITIONS[node.op].result_type(operands, node.attrs)
            check_extent([limits(dim)[0] for dim in result.shape])
    for name in case.gradients.wrt if case.gradients else ():
        types[gradient_name(name)] = types[name]
    return types
