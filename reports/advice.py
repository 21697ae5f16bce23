"""The commands that a reader should run next for a finding."""

import shlex
from pathlib import Path
from typing import NamedTuple

from shapefuzz.reports.model.run import Entry, Run

DEFAULT_OUT = Path(".shapefuzz")


class Advice(NamedTuple):
    purpose: str
    command: str


def _oracle_options(run: Run, entry: Entry) -> list[str]:
    """A finding stores no interpreter, and may not import code unless the user names the oracle."""
    label, options = entry.finding.facts.oracle, []
    if label in run.environments and entry.finding.oracle().imports_user_code:
        options += ["--oracle", entry.finding.facts.spec]
    if label in run.interpreters:
        options += ["--python", run.interpreters[label]]
    return options


def next_steps(run: Run, entry: Entry, out: Path) -> list[Advice]:
    """The first is always the replay."""
    facts, oracle = entry.finding.facts, _oracle_options(run, entry)
    place = [] if out == DEFAULT_OUT else ["--out", str(out)]

    def step(purpose: str, *words: str) -> Advice:
        return Advice(purpose, shlex.join(["shapefuzz", *words, *place]))

    steps = [step("Run it again", "replay", facts.id, *oracle)]
    if entry.status == "fixed":
        return [*steps, step("Keep it as a regression test", "promote", facts.id)]
    if not facts.bisection and not facts.kernel:
        steps.append(step("Find the node and pass behind it", "bisect", facts.id, *oracle))
    if entry.status == "regressed":
        releases = ("bisect", facts.id, "--releases", "PACKAGE")
        steps.append(step("Find the release that brought it back", *releases))
    if entry.status != "known":
        known = ("promote", facts.id, "--known", "--link", "URL")
        steps.append(step("Once it is reported, mark it as known", *known))
    if facts.seed:
        steps.append(step("See the case before it was minimised", "show", facts.seed))
    return steps
