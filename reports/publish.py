"""Writes the files that tell of a run."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from shapefuzz.regressions import store
from shapefuzz.regressions.store import StorageError
from shapefuzz.reports.finding_files import as_bisected, keep
from shapefuzz.reports.formats.junit import junit
from shapefuzz.reports.formats.step_summary import step_summary
from shapefuzz.reports.formats.summary import summary
from shapefuzz.reports.html.page import page
from shapefuzz.reports.model.history import History
from shapefuzz.reports.model.run import Run
from shapefuzz.reports.pages import MAIN, night_page, page_of

_FILES: dict[str, Callable[[Run, Path], str]] = {
    "summary.json": lambda run, out: json.dumps(summary(run), indent=1) + "\n",
    "junit.xml": junit,
    "summary.md": step_summary,
}


def _write_page(run: Run, out: Path, name: str) -> None:
    store.write(out / name, page(run, out, name))


def _write_pages(run: Run, out: Path) -> Path:
    if run.series == "nightly" and run.number:
        _write_page(run, out, night_page(run))
    name = page_of(run, out)
    _write_page(run, out, name)
    return out / name


def _with_past(run: Run, history: History, out: Path) -> Run:
    """The history has yet to hear of a bisection that was made since a finding was last judged."""
    run = history.with_past(run)
    entries = [as_bisected(e, out) if e.outcome == "unjudged" else e for e in run.entries]
    return replace(run, entries=entries)


def publish(run: Run, out: Path, history: History | None = None) -> Path:
    """Gives the path of the page."""
    if history:
        with suppress(StorageError):  # which is then the run's problem, and must be told
            run = _with_past(run, history, out)
    for name, text in _FILES.items():
        store.write(out / name, text(run, out))
    return _write_pages(run, out)


def publish_failed_start(problem: str, out: Path, history: Path, config: str = "") -> None:
    """For a night that never began, so that the files of the one before are not taken for its."""
    run = Run(0, {}, (), "nightly", began=False, problem=problem, config=config)
    with suppress(StorageError), History(history, create=False) as past:
        run = _with_past(run, past, out)
    # The problem may be that very folder, or a full disk.
    for name in (*_FILES, MAIN):
        with suppress(OSError):
            (out / name).unlink()
    with suppress(StorageError):
        publish(run, out)


def _stored(history: History, number: int, out: Path) -> Run:
    run = history.with_past(history.run(number))
    return replace(run, entries=[as_bisected(entry, out) for entry in run.entries])


def republish(history: History, out: Path) -> Path:
    """From the history: the last run, the last night, and the missing pages of earlier nights."""
    last, night = history.last_number(), history.last_number("nightly")
    if not last:
        raise StorageError(f"{history.path}: holds no run")
    for earlier in history.nights("nightly", night)[:-1]:
        if not (earlier.completed and (out / night_page(earlier)).is_file()):
            _write_page(_stored(history, earlier.number, out), out, night_page(earlier))
    for number in sorted({night, last} - {0}):
        run = _stored(history, number, out)
        for entry in run.entries:
            keep(entry, out, afresh=False)
        path = publish(run, out) if number == last else _write_pages(run, out)
    return path
