"""Puts trials into programs, one or several to each."""

import math
from collections.abc import Sequence
from typing import Any

from shapefuzz.oracles.base import Oracle
from shapefuzz.oracles.codegen.program import Program
from shapefuzz.oracles.judging.trial import Trial


def packed(oracle: Oracle, trials: Sequence[Trial], size: int) -> list[list[Trial]]:
    """Groups that can share a program, which runs until each has had all its calls.

    Those that are left after the first few have run fall into the same groups again.
    """
    kinds: dict[object, list[Trial]] = {}
    for trial in trials:
        kind = oracle.pack_of(trial.case)
        kinds.setdefault(trial if kind is None else kind, []).append(trial)
    packs = []
    for alike in kinds.values():
        while alike:
            even_size = math.ceil(len(alike) / math.ceil(len(alike) / size))
            packs.append(alike[:even_size])
            del alike[:even_size]
    return packs


def for_worker(group: Sequence[Trial], program: Program) -> tuple[Any, ...]:
    """A case that has had its last call repeats it while the others go on."""
    own = [trial.reads() for trial in group]
    reads = [runs[min(i, len(runs) - 1)] for i in range(max(map(len, own))) for runs in own]
    return program.text, program.data, reads, group[0].huge


def split(group: list[Trial], blamed: int | None) -> list[list[Trial]]:
    """The groups to run after a pack has raised an error or died."""
    if blamed is not None and blamed < len(group):
        return [[group[blamed]], group[:blamed] + group[blamed + 1 :]]
    parts = min(len(group), 3)
    return [group[i::parts] for i in range(parts)]


def translated(oracle: Oracle, group: list[Trial]) -> Program:
    if len(group) == 1:
        return group[0].program
    program = Program(standalone=False)
    oracle.translate([trial.case for trial in group], program)
    return program
