"""A package's published releases as a history."""

from collections.abc import Sequence

from packaging.requirements import Requirement
from packaging.version import InvalidVersion, Version

from shapefuzz.engine.errors import quoted
from shapefuzz.fuzz.bisection import installer
from shapefuzz.fuzz.bisection.chase import Chase, Outcome, Sighting
from shapefuzz.fuzz.bisection.companions import companions
from shapefuzz.fuzz.bisection.history import BisectionError, Edge, History, Say, Side, Test
from shapefuzz.fuzz.bisection.interpreters import nearest_first
from shapefuzz.oracles.process import Unavailable

MOST_IMPORTS = 3  # Pythons in which a release may install and yet not start, before it is skipped


class Releases(History):
    noun = "release"

    def __init__(
        self, chase: Chase, say: Say, package: str, extra: Sequence[Requirement], python: str
    ) -> None:
        """`python` is the version of Python to keep to where possible, such as 3.11.7."""
        super().__init__(chase, say)
        self._package, self._extra = package, extra
        self._interpreters = nearest_first(python)
        self._versions = installer.releases(package, self._interpreters)

    def resolve(self, text: str) -> str:
        """The release that a user means. A pre-release takes part only if it is named."""
        try:
            version = Version(text)
        except InvalidVersion:
            raise BisectionError(f"{quoted(text)} is not a version, such as 1.24.4") from None
        if version not in self._versions:
            if not (found := installer.named_release(self._package, version, self._interpreters)):
                raise BisectionError(f"there is no wheel of {self._package} {version}")
            self._versions = sorted({*self._versions, found})
            version = found
        return str(self._versions[self._versions.index(version)])

    def likely_bad(self, library: str) -> str:
        """The release in `library`, as in "torch 2.13.0+cpu", or else the newest."""
        try:
            seen = Version(library.rpartition(" ")[2]).public
        except InvalidVersion:
            seen = None
        alike = (v for v in self._versions if seen and Version(v.public) == Version(seen))
        return str(next(alike, self._versions[-1]))

    def name(self, point: str) -> str:
        return f"{self._package} {point}"

    def examine(self, point: str) -> Sighting:
        wanted = companions(self.chase.oracle, self._package, Version(point), self._extra)
        uninstalled: list[str] = []
        unstarted: list[str] = []
        for minor, interpreter in self._interpreters.items():
            if len(unstarted) == MOST_IMPORTS:
                break
            try:
                python = installer.environment(self._package, point, wanted, minor, interpreter)
                return self.chase.in_interpreter(str(python))
            except installer.InstallError as reason:
                uninstalled.append(f"it does not install on Python 3.{minor}: {reason}")
            except Unavailable as reason:
                unstarted.append(f"it does not start: {reason}")
        return Sighting(Outcome.UNTESTED, [*unstarted, *uninstalled][0])

    def side(self, bad: str, good: str) -> Side:
        return Side.EARLIER if Version(good) < Version(bad) else Side.LATER

    def beyond(self, bad: str) -> dict[Side, list[str]]:
        line = [str(version) for version in self._versions]
        place = line.index(bad)
        return {Side.EARLIER: line[:place][::-1], Side.LATER: line[place + 1 :]}

    def narrow(self, inside: str, outside: str, side: Side, holds: Test) -> Edge:
        line = self.beyond(inside)[side]
        between = line[: line.index(outside)]
        skipped: set[str] = set()
        while candidates := [point for point in between if point not in skipped]:
            point = candidates[len(candidates) // 2]
            outcome, place = self.at(point).outcome, between.index(point)
            if outcome is Outcome.UNTESTED:
                skipped.add(point)
            elif holds(outcome):
                inside, between = point, between[place + 1 :]
            else:
                outside, between = point, between[:place]
        return Edge(inside, outside, sorted(between, key=Version))
