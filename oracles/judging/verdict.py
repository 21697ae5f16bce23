"""What came of running one case on one oracle."""

from dataclasses import dataclass
from typing import NamedTuple

NOT_JUDGED = ("unsupported", "skipped")
FINDING_KINDS = (
    "value",
    "shape",
    "dtype",
    "mutation",
    "nondeterministic",
    "error",
    "accepted",
    "crash",
    "timeout",
    "memory",
)
# Causes, each of which sets some failures of one kind apart from the rest.
LEAK = "leak"  # of `memory`: the case keeps what it takes
WRONG_SIGN = "sign"  # of `value`: nothing is wrong but the sign of a zero
ALIASING = "aliasing"  # of `mutation`: the wrong values share memory
OUT_OF_BOUNDS = "out of bounds"  # of `mutation`: a guard band was written
CAUSES = LEAK, WRONG_SIGN, ALIASING, OUT_OF_BOUNDS


class Difference(NamedTuple):
    where: str
    expected: str
    actual: str


@dataclass(frozen=True, slots=True)
class Verdict:
    kind: str
    message: str = ""
    node: str | None = None  # the first value that went wrong, where that is known
    binding: int = 0
    differences: tuple[Difference, ...] = ()
    wrong_at: tuple[int, ...] = ()
    checksum: int = 0  # of a wrong result, to tell whether it changes from run to run
    checked: int = 0
    undecided: int = 0
    screened: int = 0  # by the scout
    probed: bool = False  # some result was too large to compare whole
    cause: str = ""  # one of CAUSES, if any
    defect: str = ""  # the name of the broad defect that explains it, if one does

    @property
    def failed(self) -> bool:
        return self.kind in FINDING_KINDS

    @property
    def judged(self) -> bool:
        return self.kind not in NOT_JUDGED
