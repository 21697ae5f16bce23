"""`shapefuzz run`, `shapefuzz nightly` and `shapefuzz report`."""

import os
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import click

from shapefuzz.fuzz.campaign.grouping import Grouping
from shapefuzz.fuzz.campaign.loop import Campaign, noting_signals
from shapefuzz.fuzz.campaign.pool import LocalPool, Pool
from shapefuzz.fuzz.campaign.recipe import Recipe
from shapefuzz.fuzz.campaign.schedule import Schedule, StrictSchedule
from shapefuzz.fuzz.cli.preparing import RunOptions, as_bisected, fresh_recipe, prepared
from shapefuzz.fuzz.cli.progress import Display, status_line
from shapefuzz.fuzz.cli.status import Status, Stop
from shapefuzz.regressions import store
from shapefuzz.regressions.text import printable
from shapefuzz.reports.model.history import FILE_NAME, History
from shapefuzz.reports.model.run import FAILING_STATUSES, Entry, Run
from shapefuzz.reports.publish import publish

MOST_DEFAULT_JOBS = 8


def _pool(options: RunOptions) -> Pool:
    if not options.scheduler:
        return LocalPool(options.jobs or min(len(os.sched_getaffinity(0)), MOST_DEFAULT_JOBS))
    if find_spec("distributed") is None:
        raise Stop("--scheduler needs Dask's distributed package, which is in the extra `dask`")
    from shapefuzz.fuzz.campaign.dask_pool import DaskPool

    return DaskPool(options.scheduler)


def _keep(entry: Entry, out: Path, *, afresh: bool) -> None:
    """The folder of an old finding may hold someone's work on it, so it is left as it is."""
    if afresh or not (store.finding_folder(out, entry.finding.facts.id) / "case.json").exists():
        store.save_finding(out, entry.finding, entry.reproducer)


def _carried_out(options: RunOptions, fresh: Recipe | None, history: History) -> Run:
    pool = _pool(options)
    settings, recipe, statuses, number, record = prepared(options, fresh, history)
    schedule = Schedule(recipe.seconds, settings.limits.timeout, record.seconds)
    if options.command == "nightly" and recipe.seconds:
        schedule = StrictSchedule(recipe.seconds, settings.limits.timeout, record.seconds)
    display = Display(recipe.cases, recipe.seconds)

    def announce(entry: Entry) -> None:
        history.observe(number, [entry])
        _keep(entry, options.out, afresh=entry.status in FAILING_STATUSES)
        display.announce(entry)

    grouping = Grouping(record, statuses, settings.limits, announce)
    save = partial(history.save, number, record)
    families = dict.fromkeys(f for source in settings.sources.values() for f in source.families)
    with noting_signals(record):
        try:
            with display:
                resumed = f", resumed at case {record.tally.cases:,}" * options.resume
                display.say(f"seed {record.seed}{resumed}: {', '.join(families)}")
                if record.model:
                    display.introduce(record.model)
                if options.command == "nightly" and not options.regressions.is_dir():
                    display.say(f"no regression is replayed: {options.regressions} does not exist")
                Campaign(settings, schedule, grouping, display.show, save).carry_out(pool)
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
    display.show_coverage(record)
    display.say(f"report: {options.out / 'report.html'}")
    return record


def run(options: RunOptions) -> int:
    recipe = None if options.resume else fresh_recipe(options)
    if recipe:  # wrong options are refused before anything is written
        recipe.sources(recipe.oracles(options.command)[0])
    store.ensure_writable(options.out)
    with History(options.history or options.out / FILE_NAME, create=not options.resume) as history:
        record = _carried_out(options, recipe, history)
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
    record.entries = [as_bisected(entry, out) for entry in record.entries]
    for entry in record.entries:
        _keep(entry, out, afresh=False)
    publish(record, out)
    click.echo(printable(f"report: {out / 'report.html'}"))
