"""What the campaign asks of a job, and what the job replies."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from shapefuzz.engine.graph.case import Case
from shapefuzz.fuzz.triage.failure import Failure
from shapefuzz.fuzz.triage.triage import Conclusion
from shapefuzz.oracles.judging.verdict import Verdict
from shapefuzz.regressions.finding import Finding
from shapefuzz.regressions.sighting import Sighting
from shapefuzz.reports.model.run import Fault
from shapefuzz.reports.model.tally import Tally

NO_TIME = Verdict("skipped", "the time ran out first")
OUR_FAULT = Verdict("skipped", "shapefuzz itself failed on it")


class Hit(NamedTuple):
    """A failure that has not been triaged."""

    place: int  # the index of its case in its lane. Those of stored cases are negative
    failure: Failure
    sighting: Sighting
    is_regression: bool = False  # a committed case that has no finding
    model_nodes: tuple[str, ...] = ()
    replay: "Replay | None" = None  # from which it comes, in a run against a baseline


class Batch(NamedTuple):
    """Asks for cases to be judged. Those that have not started within `seconds` are left."""

    indices: tuple[int, ...]
    seconds: float


class Judged(NamedTuple):
    tally: Tally
    hits: list[Hit]
    left: tuple[int, ...]
    seconds: float
    faults: Sequence[Fault] = ()


class Replay(NamedTuple):
    """Asks for a stored case to be run again."""

    case: Case
    finding: Finding | None
    place: int = -1
    regression: str = ""  # its name, if it is one of the user's regressions
    is_owed: bool = False  # a night that has no time for it is broken

    @property
    def name(self) -> str:
        return self.finding.facts.id if self.finding else self.regression


class Replayed(NamedTuple):
    verdict: Verdict
    finding: Finding | None  # with the message that it gives today
    outcome: str  # "failed" in the finding's way, "passed", or neither, which is "unjudged"
    hits: list[Hit]


class Triage(NamedTuple):
    hit: Hit
    bugs: list[Finding]  # all those of the oracle
    confirmed: list[Finding]  # those among them whose stored cases and controls have been run
    seconds: float  # for each search
    looks_further: bool = False  # for a second bug in the case


class Triaged(NamedTuple):
    conclusion: Conclusion
    reproducers: Sequence[str] = ()  # of what it has found
    confirmed: Sequence[Finding] = ()


class Ready(NamedTuple):
    """For each oracle, facts about its environment or the reason why it cannot run."""

    oracles: dict[str, dict[str, str] | str]


class Broken(NamedTuple):
    message: str
    is_our_fault: bool


Task = Batch | Replay | Triage
Reply = Judged | Replayed | Triaged | Fault | Ready | Broken


class Request(NamedTuple):
    """Its times count from when a job takes it up, since machines do not share a clock."""

    oracle: str  # the title
    task: Task
    cutoff: float
    grace: float = 0.0  # these two are those of a Cutoff
    patience: float = 0.0
    rival: str = ""  # the title of the build on which a failure must be right, to count
    is_baseline: bool = False
    budget: float = math.inf  # a cutoff of its own, which is not the end of the run
