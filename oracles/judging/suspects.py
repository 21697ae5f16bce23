"""Adds the scout's suspects to the places at which a tensor is judged."""

from typing import NamedTuple

from shapefuzz.engine.errors import CaseError
from shapefuzz.engine.numerics.enclosure import Value, holds
from shapefuzz.engine.values.tensor import Tensor

# Steps of the engine for the sample: while all is right, and to picture a fault once there is one.
STEPS_IF_RIGHT, STEPS_IF_WRONG = 32, 100_000


class Suspects(NamedTuple):
    places: list[int]
    leading: int  # how many are judged whatever they cost. The rest are a sample
    data: bytes


def examined(tensor: Tensor, suspects: Suspects) -> dict[int, tuple[Value, bytes]]:
    """By place, the enclosure and the library's bytes, for those that are worth the work."""
    places, leading, data = suspects
    found, steps, width = {}, STEPS_IF_RIGHT, len(data) // max(len(places), 1)
    for i, (place, actual) in enumerate(zip(places, tensor.dtype.unpack(data))):
        if i >= leading and (i + 1) * tensor.elements.cost > steps:
            break
        try:
            value = tensor.elements[place]
        except CaseError:  # the engine has answered for the probes alone
            continue
        found[place] = value, data[i * width : (i + 1) * width]
        steps = steps if holds(value, actual) else STEPS_IF_WRONG
    return found
