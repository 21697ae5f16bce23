"""What the campaign asks of a job, and what the job replies."""

from typing import NamedTuple

from shapefuzz.engine.graph.case import Case
from shapefuzz.fuzz.triage.failure import Failure
from shapefuzz.fuzz.triage.triage import Conclusion
from shapefuzz.oracles.judging.verdict import Verdict
from shapefuzz.regressions.finding import Finding
from shapefuzz.regressions.signature import Signature
from shapefuzz.reports.model.tally import Tally

NO_TIME = Verdict("skipped", "the time ran out first")


class Hit(NamedTuple):
    """A failure that has not been triaged. Hits with one `key` are taken for the same bug."""

    place: int  # the index of its case in its lane. Those of stored cases are negative
    failure: Failure
    key: Signature
    is_regression: bool = False  # a committed case that has no finding
    model_nodes: tuple[str, ...] = ()


class Batch(NamedTuple):
    """Asks for cases to be judged. Those that have not started within `seconds` are left."""

    indices: tuple[int, ...]
    seconds: float


class Judged(NamedTuple):
    tally: Tally
    hits: list[Hit]
    left: tuple[int, ...]
    seconds: float


class Replay(NamedTuple):
    """Asks for a stored case to be run again."""

    case: Case
    finding: Finding | None
    place: int = -1
    regression: str = ""  # its name, if it is one of the user's regressions


class Replayed(NamedTuple):
    verdict: Verdict
    finding: Finding | None  # with the message that it gives today
    outcome: str  # "failed" in the finding's way, "passed", or neither, which is "unjudged"
    hits: list[Hit]


class Triage(NamedTuple):
    hit: Hit
    known: frozenset[Signature]
    seconds: float  # for minimising


class Triaged(NamedTuple):
    outcome: Conclusion
    reproducer: str = ""


class Recognise(NamedTuple):
    """Asks which of some older findings, if any, is the same bug as a new one."""

    finding: Finding
    older: list[Finding]
    seconds: float  # for minimising each


class Recognised(NamedTuple):
    old: Finding | None


class Ready(NamedTuple):
    """For each oracle, facts about its environment or the reason why it cannot run."""

    oracles: dict[str, dict[str, str] | str]


class Broken(NamedTuple):
    message: str
    is_our_fault: bool


Task = Batch | Replay | Triage | Recognise
Reply = Judged | Replayed | Triaged | Recognised | Ready | Broken


class Request(NamedTuple):
    """Its times count from when a job takes it up, since machines do not share a clock."""

    oracle: str  # the title
    task: Task
    cutoff: float
    grace: float = 0.0  # these two are those of a Cutoff
    patience: float = 0.0
