"""`shapefuzz run`, `shapefuzz nightly` and `shapefuzz report`."""

import os
import platform
import secrets
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click
import msgspec

from shapefuzz import __version__
from shapefuzz.engine.errors import CaseError
from shapefuzz.fuzz import steering
from shapefuzz.fuzz.campaign import Campaign, Settings, noting_signals
from shapefuzz.fuzz.commands.status import Status, Stop
from shapefuzz.fuzz.coverage import CONDITIONS
from shapefuzz.fuzz.crew import Crew, LocalCrew
from shapefuzz.fuzz.generator.tokens import GENERATOR_VERSION
from shapefuzz.fuzz.job import Replay
from shapefuzz.fuzz.ledger import Ledger
from shapefuzz.fuzz.memory import Memory
from shapefuzz.fuzz.progress import Display, status_line
from shapefuzz.fuzz.recipe import Recipe
from shapefuzz.fuzz.schedule import Schedule, StrictSchedule
from shapefuzz.oracles.limits import Limits
from shapefuzz.regressions import store
from shapefuzz.regressions.finding import Stored, read
from shapefuzz.regressions.text import printable
from shapefuzz.reports.history import FILE_NAME, History
from shapefuzz.reports.publish import publish
from shapefuzz.reports.run import Entry, Run

DEFAULT_SECONDS = {"run": 60, "nightly": 1800}
MOST_DEFAULT_JOBS = 8


@dataclass(frozen=True)
class Options:
    command: str
    given: dict[str, Any]  # the fields of a Recipe that the user set
    jobs: int | None
    timeout: float | None
    memory: int | None
    out: Path
    regressions: Path
    history: Path | None
    resume: bool
    scheduler: str | None
    exit_zero: bool


def _crew(options: Options) -> Crew:
    if not options.scheduler:
        return LocalCrew(options.jobs or min(len(os.sched_getaffinity(0)), MOST_DEFAULT_JOBS))
    if find_spec("distributed") is None:
        raise Stop("--scheduler needs Dask's distributed package, which is in the extra `dask`")
    from shapefuzz.fuzz.dask_crew import DaskCrew

    return DaskCrew(options.scheduler)


def _fresh_recipe(options: Options) -> Recipe:
    recipe = replace(Recipe(seed=secrets.randbelow(10**9)), **options.given)
    if recipe.cases and recipe.seconds:
        raise Stop("give either --cases or --time, not both")
    if not recipe.cases and not recipe.seconds:
        recipe = replace(recipe, seconds=DEFAULT_SECONDS[options.command])
    return recipe


def _interrupted(history: History, options: Options) -> tuple[int, Recipe]:
    """The latest run that was cut short and had the options given now."""
    for number, stored in history.unfinished(options.command):
        recipe = msgspec.convert(stored, Recipe)
        fits = replace(recipe, **options.given, generator=GENERATOR_VERSION) == recipe
        if fits and history.claim(number):
            return number, recipe
    raise Stop(f"{history.path}: holds no interrupted `{options.command}` with these options")


def _restored(history: History, number: int, fresh: Run) -> Run:
    """The run at its checkpoint, with any findings that were recorded after that as well."""
    run, hits = history.checkpoint(number) or (fresh, {})
    entries = [replace(e, hits=hits.get(e.finding.facts.id, 0)) for e in history.entries(number)]
    return replace(run, entries=entries, environments={}, left_out={}, signal=0, problem="")


def _as_kept(entry: Entry, out: Path) -> Entry:
    """With what `minimise` and `bisect` have added to the finding's folder since its last run."""
    folder = store.finding_folder(out, entry.finding.facts.id)
    with suppress(CaseError, OSError, UnicodeError):
        kept = read(folder / "case.json").finding
        if kept and kept.facts.id == entry.finding.facts.id:
            text = (folder / "repro.py").read_text(encoding="utf-8")
            return replace(entry, finding=kept, reproducer=text)
    return entry


def _for_the_night(
    settings: Settings, regressions: list[Stored], memory: Memory, last_night: list[Run]
) -> Settings:
    replays = [Replay(finding.case, finding) for finding in memory.findings.values()]
    replays += [Replay(stored.case, None) for stored in regressions if not stored.finding]
    worked = {title for run in last_night for title in run.environments}
    return replace(settings, replays=replays, optional=set(settings.optional) - worked)


def _prepared(options: Options, history: History) -> tuple[Settings, Recipe, Memory, int, Run]:
    number, recipe = (
        _interrupted(history, options) if options.resume else (0, _fresh_recipe(options))
    )
    oracles, optional = recipe.oracles(options.command)
    limits = Limits.given(options.timeout, options.memory)
    settings = Settings(recipe.plan(oracles), oracles, optional, limits, recipe.cases)
    regressions = store.regressions_in(options.regressions)
    past = [_as_kept(entry, options.out) for entry in history.past()]
    memory = Memory([stored.finding for stored in regressions if stored.finding], past)
    if options.command == "nightly":
        nights = history.completed_nights(steering.NIGHTS_WEIGHED)
        if not options.resume:
            failing = memory.failing_on({oracle.label for oracle in oracles})
            recipe = replace(
                recipe, focus=steering.focus(settings.plan.profile.ops, nights, failing)
            )
        settings = replace(settings, plan=replace(settings.plan, focus=recipe.focus))
        settings = _for_the_night(settings, regressions, memory, nights[:1])
    run = Run(recipe.seed, CONDITIONS, settings.plan.profile.ops, options.command)
    if options.resume:
        run = _restored(history, number, run)
    python, system = platform.python_version(), platform.platform()
    run.host = {"shapefuzz": __version__, "python": python, "platform": system}
    run.interpreters = {o.label: o.python for o in oracles if o.python != sys.executable}
    return settings, recipe, memory, number or history.begin(run, msgspec.to_builtins(recipe)), run


def _carried_out(options: Options, history: History) -> Run:
    crew = _crew(options)
    settings, recipe, memory, number, record = _prepared(options, history)
    schedule = Schedule(recipe.seconds, record.seconds)
    if options.command == "nightly" and recipe.seconds:
        schedule = StrictSchedule(recipe.seconds, record.seconds)
    display = Display(recipe.cases, recipe.seconds)

    def announce(entry: Entry) -> None:
        store.save_finding(options.out, entry.finding, entry.reproducer)
        display.announce(entry)

    ledger = Ledger(record, memory, history, number, settings.oracles, announce)
    with noting_signals(record):
        try:
            with display:
                resumed = f", resumed at case {record.tally.cases:,}" * options.resume
                display.say(f"seed {record.seed}{resumed}: {', '.join(settings.plan.families)}")
                Campaign(settings, schedule, ledger, display.show).carry_out(crew)
            history.save(number, record)
            record.nights = history.nights(number)
        except Exception as error:
            record.completed, record.problem = False, str(error)
            raise
        finally:
            publish(record, options.out)
        if record.completed:
            history.complete(number)
    ending = "interrupted" if record.signal else "done" if record.completed else "stopped"
    display.say(f"{ending} after {record.seconds:.0f}s: {status_line(record)}")
    display.say(f"report: {options.out / 'report.html'}")
    return record


def run(options: Options) -> int:
    if not options.resume:  # wrong options are refused before anything is written
        recipe = _fresh_recipe(options)
        recipe.plan(recipe.oracles(options.command)[0])
    store.ensure_writable(options.out)
    with History(options.history or options.out / FILE_NAME, create=not options.resume) as history:
        record = _carried_out(options, history)
    if record.problem:
        raise Stop(record.problem, Status.OUR_FAULT if record.is_our_fault else Status.CANNOT_RUN)
    if record.signal:
        return 128 + record.signal
    return Status.FOUND if record.news and not options.exit_zero else Status.CLEAN


def report(out: Path, path: Path | None) -> None:
    with History(path or out / FILE_NAME, create=False) as history:
        record = history.latest()
    if record is None:
        raise Stop(f"{history.path}: holds no run")
    record.entries = [_as_kept(entry, out) for entry in record.entries]
    for entry in record.entries:
        store.save_finding(out, entry.finding, entry.reproducer)
    publish(record, out)
    click.echo(printable(f"report: {out / 'report.html'}"))
