"""Where the pages lie under --out."""

from pathlib import Path

from shapefuzz.reports.model.run import Night, Run

MAIN, BESIDE_A_NIGHT, NIGHTS = "report.html", "run.html", "nights"


def night_page(night: Night | Run) -> str:
    """The copy that later nights leave alone."""
    return f"{NIGHTS}/{night.started:%Y-%m-%d}-{night.number}.html"


def page_of(run: Run, out: Path) -> str:
    """In a folder that nights use, the main page is theirs."""
    return BESIDE_A_NIGHT if run.series != "nightly" and (out / NIGHTS).is_dir() else MAIN
