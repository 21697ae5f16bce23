"""Finds what a CASE argument means: a file, a finding's folder or id, or a case seed."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import click
from click.core import ParameterSource

from shapefuzz.engine.errors import CaseError
from shapefuzz.fuzz.campaign.statuses import Statuses
from shapefuzz.fuzz.cli.config import source_of
from shapefuzz.fuzz.generator.tokens import TOKEN, case_from_token
from shapefuzz.oracles.base import Oracle
from shapefuzz.oracles.kernels.oracle import SPEC
from shapefuzz.oracles.spec import oracle_from, oracles_from, stored_oracle
from shapefuzz.regressions import store
from shapefuzz.regressions.finding import Stored, read
from shapefuzz.regressions.text import printable
from shapefuzz.reports.advice import DEFAULT_OUT
from shapefuzz.reports.model.history import FILE_NAME, History


@dataclass(frozen=True)
class Located:
    stored: Stored
    name: str  # for a file made from it
    seed: str | None = None
    path: Path | None = None
    seen_on: str | None = None  # for a case seed, the oracle on which the history saw it fail
    is_own: bool = False  # it is from --out, so a kernel that it names was the user's choice

    def oracles(self, specs: Sequence[str], python: str | None) -> list[Oracle]:
        """Those asked for, or else the one on which it was found, or else torch."""
        own = self.stored.finding.facts.spec if self.stored.finding else self.seen_on
        if own and not specs:
            is_chosen = self.is_own and SPEC.fullmatch(own)
            return [oracle_from(own, python) if is_chosen else stored_oracle(own, python)]
        return oracles_from(specs or ["torch"], python)


def _in_file(path: Path, out: Path) -> Located:
    stored = read(path)
    facts = stored.finding.facts if stored.finding else None
    name = facts.id if facts else path.name.removesuffix(".json").removesuffix(".case")
    is_own = path.resolve().is_relative_to((out / "findings").resolve())
    return Located(stored, name, facts.seed if facts else None, path, is_own=is_own)


def _in_history(case: str, path: Path) -> Located | None:
    with History(path, create=False) as past:
        if finding := past.finding(case):
            return Located(Stored(finding.case, finding), case, finding.facts.seed, is_own=True)
        if generated := past.generated(case):
            return Located(Stored(generated[1]), case, case, seen_on=generated[0], is_own=True)
    return None


def _kept(case: str, out: Path, regressions: Path, history: Path | None) -> Located | None:
    # A config may name a history that no night has made on this machine.
    is_typed = history and source_of("history") is not ParameterSource.DEFAULT_MAP
    history = history or out / FILE_NAME
    own = store.finding_folder(out, case) / "case.json"
    stored_as = (path for path in regressions.rglob("*") if path.name == case + store.SUFFIX)
    for path in chain([Path(case), Path(case) / "case.json", own], stored_as):
        if os.path.exists(path) and not os.path.isdir(path):
            try:
                return _in_file(path, out)
            except CaseError as error:
                if path != own or not history.is_file() or not _in_history(case, history):
                    raise
                click.echo(printable(f"note: {error}; the history's copy is used"), err=True)
                break
    return _in_history(case, history) if is_typed or history.is_file() else None


def locate(case: str, out: Path, regressions: Path, history: Path | None = None) -> Located:
    found = _kept(case, out, regressions, history)
    if not found and ParameterSource.DEFAULT_MAP in map(source_of, ("out", "history")):
        # `run` writes there, whatever the config says.
        out_of_run = out if source_of("out") is ParameterSource.COMMANDLINE else DEFAULT_OUT
        found = _kept(case, out_of_run, regressions, None)
    if found:
        return found
    if TOKEN.fullmatch(case):
        return Located(Stored(case_from_token(case)), case, case)
    raise CaseError(f"{case}: no such case file or case seed, and no such finding in {out}")


def stored_findings(out: Path, regressions: Path, history: Path | None) -> Statuses:
    """The findings of the regressions, and of the history if there is one."""
    kept = [s.finding for s in store.regressions_in(regressions).values() if s.finding]
    path = history or out / FILE_NAME
    if not path.is_file():
        return Statuses(kept, [])
    with History(path, create=False) as past:
        return Statuses(kept, past.past())
