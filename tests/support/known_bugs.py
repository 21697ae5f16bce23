"""What a library is known to get wrong. Any other disagreement with the engine fails a test.

Each library's list is `LIBRARY` in tests/oracles/libraries/NAME/bugs.py.
"""

import re
import runpy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache

from driving import ROOT
from steps import Step, steps_of

from shapefuzz.engine.graph.transform import without_writes
from shapefuzz.oracles.judging.verdict import DEFECT
from shapefuzz.oracles.spec import ORACLES


@dataclass(frozen=True)
class Bug:
    note: str
    regression: str  # the id of the stored finding that shows it
    ops: str  # as words, or "*". A composite has the bugs of its parts.
    kinds: str  # of verdict, as words
    when: Callable[[Step], object]  # what about the node brings it out
    wording: str = ""  # a pattern that the verdict's message holds
    only: str | None = None  # the one oracle of the library that has it
    by_processor: bool = False  # only some have it, so its regression may pass

    def explains(self, oracle, step, verdict):
        if self.only not in (None, oracle.name) or not {"*", step.op} & set(self.ops.split()):
            return False
        is_like = verdict.kind in self.kinds.split() and re.search(self.wording, verdict.message)
        # A wrong shape that stays inside the graph upsets the next op in any number of ways.
        spreads = "shape" in self.kinds.split() and step.is_inner and not oracle.eager
        return bool((is_like or spreads) and self.when(step))


@dataclass(frozen=True)
class Library:
    bugs: tuple[Bug, ...] = ()
    # Ops that the tested release can never run, each with the oracle's reason or a bug's note.
    absent: Mapping[str, str] = field(default_factory=dict)
    absent_gradients: Mapping[str, str] = field(default_factory=dict)
    # The same for ops that it runs only in a rare spelling or dtype.
    mostly_absent: Mapping[str, str] = field(default_factory=dict)
    specs: tuple[str, ...] = ()  # by default, every oracle in the library's folder
    cases: int = 21  # for each op; fewer where a case is slow
    surveyed: tuple[str, ...] | None = None  # the specs that run op by op; by default, all
    environment: str | None = None  # that has it, if that is not named as its folder is
    agreeing: int = 3  # telling cases of each op that must agree
    # For a library that is not pinned: the release in which its bugs were seen.
    release: str | None = None

    def explaining(self, oracle, case, verdict):
        """The bugs that account for a failure."""
        if verdict.message.startswith(DEFECT):
            return [Bug(verdict.message.partition("\n")[0], "", "*", verdict.kind, bool)]
        forms = [without_writes(case, binding) for binding in case.bindings]
        steps = [
            s
            for form in forms[: None if case.writes else 1]
            for s in steps_of(form, oracle.numerics)
        ]
        # Where the oracle names the node that went wrong, no other node's bug is an excuse.
        is_named = oracle.eager and not case.writes
        steps = [s for s in steps if is_named and verdict.node in s.owner.results] or steps
        return [bug for bug in self.bugs if any(bug.explains(oracle, s, verdict) for s in steps)]


def folder_of(spec):
    parts = ORACLES[spec.partition(",")[0]].__module__.split(".")
    return parts[parts.index("libraries") + 1]


@cache
def library_of(spec):
    path = ROOT / "tests" / "oracles" / "libraries" / folder_of(spec) / "bugs.py"
    return runpy.run_path(str(path))["LIBRARY"] if path.exists() else Library()


def unexplained(oracle, cases, verdicts):
    """The failures that no known bug accounts for."""
    library, failed = library_of(oracle.name), (p for p in zip(cases, verdicts) if p[1].failed)
    return [verdict for case, verdict in failed if not library.explaining(oracle, case, verdict)]


SPECS = list(dict.fromkeys(spec for name in ORACLES for spec in library_of(name).specs or [name]))
