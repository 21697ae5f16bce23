"""The later calls of a case: the same program again, with other inputs."""

from collections import Counter
from dataclasses import replace

from shapefuzz.engine.errors import CaseError
from shapefuzz.engine.graph.case import Case, LaterCall, Node


def as_called(case: Case, call: LaterCall) -> Case:
    """The case that makes only this call."""

    def with_scalars(node: Node) -> Node:
        given = {place: value for name, place, value in call.scalars if name == node.name}
        scalars = tuple((place, given.get(place, value)) for place, value in node.scalars)
        return replace(node, scalars=scalars) if given else node

    changed = {x.name: x for x in call.inputs}
    inputs = tuple(changed.get(x.name, x) for x in case.inputs)
    nodes = tuple(map(with_scalars, case.nodes))
    return replace(case, inputs=inputs, nodes=nodes, bindings=case.bindings[:1], calls=())


def passed_scalars(case: Case) -> list[tuple[str, int]]:
    """The node and the place of each scalar that some call changes, and so is an argument."""
    return sorted({(name, place) for call in case.calls for name, place, _ in call.scalars})


def check_call(case: Case, call: LaterCall) -> None:
    changed = [repr(x.name) for x in call.inputs]
    changed += [f"operand {place} of {name!r}" for name, place, _ in call.scalars]
    for what, count in Counter(changed).items():
        if count > 1:
            raise CaseError(f"{what} is listed twice")
    fed = {x.name: x for x in case.inputs if not x.constant}
    for x in call.inputs:
        first = fed.get(x.name)
        if first is None or x.constant or x.type != first.type:
            raise CaseError(f"{x.name!r} must have the name and type of an input fed at run time")
        if case.uses_memory and x.layout != first.layout:
            raise CaseError(f"{x.name!r} must keep its layout, since the case has writes or views")
    types = {(node.name, place): type(x) for node in case.nodes for place, x in node.scalars}
    for name, place, value in call.scalars:
        if types.get((name, place)) is not type(value):
            raise CaseError(f"operand {place} of {name!r} is no scalar of the type of {value!r}")
