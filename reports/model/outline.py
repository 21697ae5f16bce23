"""The model that a run fuzzed, and which of its nodes were covered."""

from collections import Counter
from dataclasses import dataclass

from shapefuzz.reports.model.tally import Tally

COVERED = ""  # among the reasons why a window's verdict covers nothing


@dataclass(frozen=True)
class ModelNode:
    name: str
    op: str
    windows: tuple[int, ...]  # that hold it, the smallest first
    gap: str = ""  # why it could not be imported


@dataclass(frozen=True)
class Coverage:
    """Of one oracle."""

    covered: list[ModelNode]
    missed: list[tuple[ModelNode, str]]  # with the reason

    def __str__(self) -> str:
        done, total = len(self.covered), len(self.covered) + len(self.missed)
        return f"{done:,} of {total:,} nodes covered ({100 * done // total}%)"

    def by_reason(self) -> dict[tuple[str, str], list[str]]:
        """The names of the nodes that were missed, by op and reason, the commonest first."""
        groups: dict[tuple[str, str], list[str]] = {}
        for node, reason in self.missed:
            groups.setdefault((node.op, reason), []).append(node.name)
        return dict(sorted(groups.items(), key=lambda group: -len(group[1])))


@dataclass(frozen=True)
class Outline:
    name: str
    sizes: dict[str, int]
    nodes: tuple[ModelNode, ...]
    windows: int
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        sizes = "".join(f", {name}={size}" for name, size in self.sizes.items())
        return f"{self.name}: {len(self.nodes):,} nodes in {self.windows:,} distinct windows{sizes}"

    def coverage(self, tally: Tally, oracle: str) -> Coverage:
        outcomes: dict[int, Counter[str]] = {}
        for (title, window, outcome), count in sorted(tally.windows.items()):
            if title == oracle:
                outcomes.setdefault(window, Counter())[outcome] = count
        coverage = Coverage([], [])
        for node in self.nodes:
            seen = [outcomes[window] for window in node.windows if window in outcomes]
            if any(COVERED in counts for counts in seen):
                coverage.covered.append(node)
            else:
                coverage.missed.append((node, _reason(node, seen)))
        return coverage


def _reason(node: ModelNode, seen: list[Counter[str]]) -> str:
    if node.gap:
        return f"not imported: {node.gap}"
    if not node.windows:
        return "the options leave it out"
    return seen[0].most_common(1)[0][0] if seen else "the run ended before its turn"
