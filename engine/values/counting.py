"""Counts the values in a huge view of a periodic fill without visiting its elements."""

from collections import Counter
from collections.abc import Callable, Sequence
from math import gcd, prod
from typing import NamedTuple

from shapefuzz.engine.errors import TooCostly
from shapefuzz.engine.numerics.enclosure import Value
from shapefuzz.engine.values.tensor import Elements, Periodic, Strided, Whole

LONGEST_CYCLE = 1024


class Count(NamedTuple):
    value: Value
    times: int
    marker_at: int | None = None  # for a marker, its first index in the view


def period_of(view: Strided) -> int | None:
    """The length of the cycle beneath `view`, if its values can be counted."""
    base = view.base
    if isinstance(base, Periodic | Whole):
        period = len(base.cycle) if isinstance(base, Periodic) else base.count
        return period if period <= LONGEST_CYCLE else None
    return None


def count_values(view: Strided) -> list[Count]:
    base = view.base
    cycle: Sequence[Value] = base.cycle if isinstance(base, Periodic) else base.all()
    period = len(cycle)
    # How many elements fall on each place in the cycle, taking in one axis at a time.
    phases = Counter({view.offset % period: 1})
    for size, stride in view.axes:
        lap = period // gcd(stride, period)
        spread: Counter[int] = Counter()
        for i in range(min(size, lap)):
            times = (size - i + lap - 1) // lap
            for phase, count in phases.items():
                spread[(phase + i * stride) % period] += count * times
        phases = spread
    counts = []
    repeats = prod(size for size, stride in zip(view.shape, view.strides) if stride == 0)
    for source, value in base.markers.items() if isinstance(base, Periodic) else ():
        index = view.first_showing(source)
        if index is not None:
            phases[source % period] -= repeats
            counts.append(Count(value, repeats, index))
    return counts + [Count(cycle[phase], times) for phase, times in phases.items() if times]


def _countable(elements: Elements) -> Strided | None:
    if type(elements) is Whole:
        return None
    view = elements if isinstance(elements, Strided) else Strided(elements, (elements.count,), (1,))
    return view if period_of(view) else None


def search_work(elements: Elements) -> int:
    """The most steps that `occurs` takes."""
    view = _countable(elements)
    spreading = (period_of(view) or 0) ** 2 * max(len(view.shape) - 1, 0) if view else 0
    return elements.variety() + spreading


def occurs(test: Callable[[Value], bool], elements: Elements) -> bool:
    """Whether some element passes `test`, for a constraint on all the elements of an operand."""
    values = elements.candidates() if elements.count else ()
    if values is None:
        raise TooCostly("a large tensor of indices or divisors must be an input or a view of one")
    if not any(map(test, values)):
        return False
    # A slice or a marker may hide the very candidates that passed.
    view = _countable(elements)
    return view is None or any(test(count.value) for count in count_values(view))
