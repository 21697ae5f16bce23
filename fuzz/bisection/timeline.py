"""A library's past, as releases or as commits, and what was seen at each point of it."""

from collections.abc import Callable, Sequence
from enum import Enum
from typing import ClassVar, NamedTuple

from shapefuzz.fuzz.bisection.predicate import BuildResult, Outcome, Predicate

Say = Callable[[str], None]
Test = Callable[[Outcome], bool]


class BisectionError(Exception):
    """The bisection cannot go on as it was asked for. The message says why."""


class Untestable(BisectionError):
    """A point that the bisection depends on does not install, build or run."""


class Side(Enum):
    EARLIER = "Earlier"
    LATER = "Later"


class Edge(NamedTuple):
    """Where something changes. `inside` is on the side of the failing point."""

    inside: str
    outside: str
    untested: Sequence[str]  # between the two, earliest first


class Timeline:
    noun: ClassVar[str]

    def __init__(self, predicate: Predicate, say: Say) -> None:
        self.predicate, self._say = predicate, say
        self.seen: dict[str, BuildResult] = {}  # in the order in which they were tried

    def at(self, point: str) -> BuildResult:
        if point not in self.seen:
            seen = self.examine(point)
            is_repeat = seen in self.seen.values() and seen.outcome is Outcome.SAME
            self.seen[point] = seen
            self._say(f"{self.name(point)}: {seen.outcome.value if is_repeat else seen}")
        return self.seen[point]

    def examine(self, point: str) -> BuildResult:
        raise NotImplementedError

    def name(self, point: str) -> str:
        raise NotImplementedError

    def side(self, bad: str, good: str) -> Side:
        """On which side of `bad` the point `good` lies."""
        raise NotImplementedError

    def beyond(self, bad: str) -> dict[Side, list[str]]:
        """Where to look for a good point when none is given, nearest first."""
        raise NotImplementedError

    def narrow(self, inside: str, outside: str, side: Side, holds: Test) -> Edge:
        """Bisects between a point at which `holds` is true and one at which it is false."""
        raise NotImplementedError
