"""report.html, for people: one file that needs no network."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from shapefuzz.engine.listing import as_text
from shapefuzz.regressions.text import printable
from shapefuzz.reports.run import STATUSES, Run


def page(run: Run) -> str:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    templates.filters |= {"listing": as_text, "number": "{:,}".format}
    entries = sorted(run.entries, key=lambda entry: (STATUSES.index(entry.status), -entry.hits))
    template = templates.get_template("report.html")
    return template.render(run=run, tally=run.tally, entries=entries, environment=run.host)
