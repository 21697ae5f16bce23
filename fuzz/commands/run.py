"""`shapefuzz run`."""

import json
import os
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from shapefuzz.engine.dtypes import ALL, dtype_named
from shapefuzz.engine.errors import unknown
from shapefuzz.engine.ops import documented_ops, op_named
from shapefuzz.fuzz.campaign import Campaign, Settings, noting_signals
from shapefuzz.fuzz.commands.status import Status, Stop
from shapefuzz.fuzz.coverage import CONDITIONS
from shapefuzz.fuzz.generator.families import FAMILIES
from shapefuzz.fuzz.generator.profile import Profile
from shapefuzz.fuzz.generator.tokens import Token
from shapefuzz.fuzz.ledger import Ledger
from shapefuzz.fuzz.plan import Plan
from shapefuzz.fuzz.progress import Display, status_line
from shapefuzz.oracles.base import Oracle
from shapefuzz.oracles.limits import Limits
from shapefuzz.oracles.spec import oracle_from, oracles_from
from shapefuzz.regressions import store
from shapefuzz.reports.page import page
from shapefuzz.reports.run import Entry, Run
from shapefuzz.reports.summary import summary

DEFAULT_SECONDS = 60
MOST_DEFAULT_JOBS = 8


@dataclass(frozen=True)
class Options:
    specs: Sequence[str]
    python: str | None
    families: Sequence[str]
    ops: Sequence[str]
    excluded_ops: Sequence[str]
    dtypes: Sequence[str]
    seed: int | None
    cases: int | None
    seconds: float | None
    jobs: int | None
    max_ops: int
    timeout: float | None
    memory: int | None
    out: Path
    regressions: Path
    exit_zero: bool


def _profile(options: Options, oracles: Sequence[Oracle]) -> Profile:
    wanted = {op_named(name).name for name in options.ops} or set(documented_ops())
    wanted -= {op_named(name).name for name in options.excluded_ops}
    chosen = {dtype_named(name) for name in options.dtypes} or set(ALL)
    ops = [op for op in documented_ops() if op in wanted and any(op in o.ops for o in oracles)]
    dtypes = [dtype for dtype in ALL if dtype in chosen and any(dtype in o.dtypes for o in oracles)]
    if not ops or not dtypes:
        raise Stop(f"no {'dtype' if ops else 'op'} is left that is both chosen and supported")
    return Profile(tuple(ops), tuple(dtypes), options.max_ops)


def _families(asked: Sequence[str], oracles: Sequence[Oracle], profile: Profile) -> tuple[str, ...]:
    def fits(family: str) -> bool:
        return any(Token(family, number, profile).case() for number in range(3))

    supported = [family for family in FAMILIES if any(family in o.families for o in oracles)]
    for family in asked:
        if family not in FAMILIES:
            raise Stop(unknown("family", family, FAMILIES))
        if family not in supported:
            raise Stop(f"no chosen oracle supports the {family} family")
        if not fits(family):
            raise Stop(f"the {family} family has no case within the chosen ops and dtypes")
    families = tuple(f for f in supported if (f in asked if asked else fits(f)))
    if not families:
        raise Stop("none of the chosen ops takes any of the chosen dtypes")
    return families


def _settings(options: Options) -> Settings:
    if options.cases and options.seconds:
        raise Stop("give either --cases or --time, not both")
    oracles = oracles_from(options.specs or ["torch"], options.python)
    profile = _profile(options, oracles)
    seed = secrets.randbelow(10**9) if options.seed is None else options.seed
    return Settings(
        plan=Plan(seed, _families(options.families, oracles, profile), profile),
        oracles=oracles,
        optional=[] if options.specs else [oracle_from("torch:cuda", options.python)],
        limits=Limits.given(options.timeout, options.memory),
        jobs=options.jobs or min(len(os.sched_getaffinity(0)), MOST_DEFAULT_JOBS),
        cases=options.cases,
        seconds=None if options.cases else options.seconds or DEFAULT_SECONDS,
    )


def run(options: Options) -> int:
    settings, out = _settings(options), options.out
    regressions = store.stored_findings(options.regressions).values()
    store.ensure_writable(out)
    record = Run(settings.plan.seed, CONDITIONS, settings.plan.profile.ops)
    display = Display(settings.cases, settings.seconds)

    def announce(entry: Entry) -> None:
        facts = entry.finding.facts
        store.save_finding(out, entry.finding, entry.reproducer)
        message = facts.message.partition("\n")[0][:200]
        display.say(f"{entry.status} {facts.id} (seed {facts.seed})\n  {facts.kind}: {message}")

    with noting_signals(record):
        try:
            with display:
                display.say(f"seed {record.seed}: {', '.join(settings.plan.families)}")
                Campaign(settings, Ledger(record, regressions, announce), display.show).carry_out()
        finally:
            store.write(out / "summary.json", json.dumps(summary(record), indent=1) + "\n")
            store.write(out / "report.html", page(record))
    ending = "interrupted" if record.signal else "done" if record.completed else "stopped"
    display.say(f"{ending} after {record.seconds:.0f}s: {status_line(record)}")
    display.say(f"report: {out / 'report.html'}")
    if record.problem:
        raise Stop(record.problem, Status.OUR_FAULT if record.is_our_fault else Status.CANNOT_RUN)
    if record.signal:
        return 128 + record.signal
    return Status.FOUND if record.news and not options.exit_zero else Status.CLEAN
