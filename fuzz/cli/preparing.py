"""What a run starts from: its options, its history and the regressions."""

import platform
import secrets
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from shapefuzz import __version__
from shapefuzz.engine.errors import CaseError
from shapefuzz.engine.ops import documented_ops
from shapefuzz.fuzz.campaign import steering
from shapefuzz.fuzz.campaign.coverage import CONDITIONS
from shapefuzz.fuzz.campaign.loop import Settings
from shapefuzz.fuzz.campaign.messages import Replay
from shapefuzz.fuzz.campaign.recipe import Recipe
from shapefuzz.fuzz.campaign.statuses import Statuses
from shapefuzz.fuzz.cli.status import Stop, require_reader
from shapefuzz.oracles.base import Oracle
from shapefuzz.oracles.process.limits import Limits
from shapefuzz.regressions import store
from shapefuzz.regressions.finding import Stored, read
from shapefuzz.reports.model.history import Checkpoint, History
from shapefuzz.reports.model.run import Entry, Run

DEFAULT_SECONDS = {"run": 60, "nightly": 1800}


@dataclass(frozen=True)
class RunOptions:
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


class Preparation(NamedTuple):
    settings: Settings
    recipe: Recipe
    statuses: Statuses
    number: int  # in the history
    run: Run


def fresh_recipe(options: RunOptions) -> Recipe:
    recipe = replace(Recipe(seed=secrets.randbelow(10**9)), **options.given)
    if recipe.cases and recipe.seconds:
        raise Stop("give either --cases or --time, not both")
    if recipe.model:
        require_reader(Path(recipe.model))
    if not recipe.cases and not recipe.seconds:
        recipe = replace(recipe, seconds=DEFAULT_SECONDS[options.command])
    return recipe


def _interrupted(history: History, options: RunOptions) -> tuple[int, Recipe]:
    """The latest run that was cut short and had the options given now."""
    for number, stored in history.unfinished(options.command):
        recipe = msgspec.convert(stored, Recipe)
        fits = replace(recipe, **options.given) == recipe
        if fits and history.claim(number):
            return number, recipe
    raise Stop(f"{history.path}: holds no interrupted `{options.command}` with these options")


def _restored(history: History, number: int, fresh: Run) -> tuple[Run, dict[str, Any]]:
    """The run and its lanes at its checkpoint, with any findings recorded after that as well."""
    run, hits, positions = history.checkpoint(number) or Checkpoint(fresh, {}, {})
    entries = [replace(e, hits=hits.get(e.finding.facts.id, 0)) for e in history.entries(number)]
    run = replace(run, entries=entries, environments={}, left_out={}, is_our_fault=False)
    return replace(run, signal=0, problem=""), positions


def as_bisected(entry: Entry, out: Path) -> Entry:
    """With what `bisect` has added to the finding's folder. Nothing else there is relied on."""
    with suppress(CaseError):
        kept = read(store.finding_folder(out, entry.finding.facts.id) / "case.json").finding
        if kept and kept.facts.bisection:
            return replace(entry, finding=entry.finding.amended(bisection=kept.facts.bisection))
    return entry


def _for_the_night(
    settings: Settings, regressions: list[Stored], statuses: Statuses, last_night: list[Run]
) -> Settings:
    replays = [Replay(finding.case, finding) for finding in statuses.findings.values()]
    replays += [Replay(stored.case, None) for stored in regressions if not stored.finding]
    worked = {title for run in last_night for title in run.environments}
    return replace(settings, replays=replays, optional=set(settings.optional) - worked)


def _steered(
    recipe: Recipe, oracles: list[Oracle], nights: list[Run], statuses: Statuses
) -> Recipe:
    plans, _ = recipe.plans(oracles)
    focus = {
        o.title: steering.focus(plans[o.title].profile.ops, nights, statuses.failing_on([o.label]))
        for o in oracles
        if o.title in plans
    }
    return replace(recipe, lane_focus=focus)


def prepared(options: RunOptions, fresh: Recipe | None, history: History) -> Preparation:
    """Without a `fresh` recipe, it resumes a run."""
    number, recipe = (0, fresh) if fresh else _interrupted(history, options)
    oracles, optional = recipe.oracles(options.command)
    regressions = list(store.regressions_in(options.regressions).values())
    past = [as_bisected(entry, options.out) for entry in history.past()]
    statuses = Statuses([stored.finding for stored in regressions if stored.finding], past)
    is_night = options.command == "nightly"
    nights = history.completed_nights(steering.NIGHTS_WEIGHED) if is_night else []
    libraries = [oracle for oracle in oracles if not oracle.file]
    if is_night and libraries and not options.resume and not recipe.model:
        recipe = _steered(recipe, libraries, nights, statuses)
    sources, idle = recipe.sources(oracles)
    working = [oracle for oracle in oracles if oracle.title in sources]
    limits = Limits.given(options.timeout, options.memory)
    settings = Settings(sources, working, idle, optional, limits, recipe.cases)
    if is_night:
        settings = _for_the_night(settings, regressions, statuses, nights[:1])
    used = {op for source in sources.values() for op in source.ops}
    ops = tuple(op for op in documented_ops() if op in used)
    run = Run(recipe.seed, CONDITIONS, ops, options.command)
    run.model = outline = recipe.windows.outline if recipe.windows else None
    if options.resume:
        run, positions = _restored(history, number, run)
        if run.model != outline:
            raise Stop(f"{recipe.model}: it has changed since the run was interrupted")
        settings = replace(settings, positions=positions)
    python, system = platform.python_version(), platform.platform()
    run.host = {"shapefuzz": __version__, "python": python, "platform": system}
    run.interpreters = {o.label: o.python for o in oracles if o.python != sys.executable}
    number = number or history.begin(run, msgspec.to_builtins(recipe))
    return Preparation(settings, recipe, statuses, number, run)
