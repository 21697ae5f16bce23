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
LEAK = "a leak: "  # opens the message of a `memory` verdict on a case that keeps what it takes
WRONG_SIGN = "the sign of a zero: "  # opens that of a `value` verdict with no other fault
ALIASING = "aliasing: "  # opens that of a `mutation` verdict on what shares memory with what
DEFECT = (
    "a broad defect: "  # opens that of a failure that one explains, and is followed by its name
)
OUT_OF_BOUNDS = "out of bounds: "  # opens that of a `mutation` verdict on a guard band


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

    @property
    def failed(self) -> bool:
        return self.kind in FINDING_KINDS

    @property
    def judged(self) -> bool:
        return self.kind not in NOT_JUDGED
