"""Which ops each oracle judged, and why it judged none of the others."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from shapefuzz.engine.ops import documented_ops
from shapefuzz.reports.model.run import Run

ALL_ORACLES = "All oracles"


class Gap(NamedTuple):
    why: str
    meaning: str


EXCLUDED = Gap("excluded", "the options leave them out")
UNTRANSLATED = Gap("unsupported", "the oracle has no translation for them")
REFUSED = Gap("unsupported", "the oracle did not support any case that had them")
SKIPPED = Gap("not reached", "each case that had them was skipped")
UNDRAWN = Gap("not reached", "no case had them, for want of time or of a family or dtype")


@dataclass(frozen=True)
class OpCoverage:
    counts: Counter[tuple[str, str]]  # of judged cases, by op and condition
    gaps: dict[Gap, list[str]]  # the ops that were never judged

    @property
    def judged(self) -> dict[str, int]:
        return {op: n for (op, condition), n in sorted(self.counts.items()) if condition == "any"}

    @property
    def conditions(self) -> set[str]:
        return {condition for _, condition in self.counts} - {"any"}

    def __str__(self) -> str:
        whys: Counter[str] = Counter()
        for gap, ops in self.gaps.items():
            whys[gap.why] += len(ops)
        judged = f"{len(self.judged)} op{'s' * (len(self.judged) != 1)} judged"
        return ", ".join([judged, *(f"{count} {why}" for why, count in whys.items())])


def _gap(run: Run, title: str, op: str) -> Gap:
    if op in run.excluded:
        return EXCLUDED
    if op in run.lacking[title]:
        return UNTRANSLATED
    if run.tally.unjudged_ops[title, op, "unsupported"]:
        return REFUSED
    return SKIPPED if run.tally.unjudged_ops[title, op, "skipped"] else UNDRAWN


def _of_oracle(run: Run, title: str) -> OpCoverage:
    met = run.tally.lane_coverage.items()
    counts = Counter({(op, name): n for (oracle, op, name), n in met if oracle == title})
    # A kernel answers for no op, and a model only for its own.
    expected = () if title not in run.lacking else run.ops if run.model else documented_ops()
    gaps: dict[Gap, list[str]] = {}
    for op in sorted(op for op in expected if not counts[op, "any"]):
        gaps.setdefault(_gap(run, title, op), []).append(op)
    return OpCoverage(counts, dict(sorted(gaps.items())))


def op_coverage(run: Run) -> dict[str, OpCoverage]:
    """By oracle. Release 68fba13 counted them all together."""
    if run.tally.op_coverage and not run.tally.lane_coverage:
        return {ALL_ORACLES: OpCoverage(run.tally.op_coverage, {})}
    return {title: _of_oracle(run, title) for title in run.environments}
