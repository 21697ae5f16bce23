"""Everything that is known about one run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime

from shapefuzz.regressions.finding import Finding
from shapefuzz.reports.tally import Tally


@dataclass
class Entry:
    finding: Finding
    reproducer: str
    status: str  # new, known or regressed
    hits: int = 0


@dataclass
class Run:
    seed: int
    conditions: Mapping[str, str]  # the edge conditions that coverage counts, with their meanings
    ops: tuple[str, ...]
    started: datetime = field(default_factory=lambda: datetime.now(UTC))
    seconds: float = 0.0
    completed: bool = False
    signal: int = 0  # that interrupted it
    problem: str = ""  # why it could not go on
    is_our_fault: bool = False
    tally: Tally = field(default_factory=Tally)
    entries: list[Entry] = field(default_factory=list)
    untriaged: list[tuple[str, str, str]] = field(default_factory=list)  # oracle, kind, seed
    environments: dict[str, dict[str, str]] = field(default_factory=dict)  # by oracle
    left_out: dict[str, str] = field(default_factory=dict)  # optional oracles, with the reason

    @property
    def news(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.status != "known"]
