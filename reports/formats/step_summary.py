"""summary.md, for the page of a CI job."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path

from shapefuzz.engine.graph.listing import as_text
from shapefuzz.reports import wording
from shapefuzz.reports.advice import next_steps
from shapefuzz.reports.formats import markdown as md
from shapefuzz.reports.model.run import Entry, Run
from shapefuzz.reports.wording import clipped, counted

MOST_BYTES = 1_000_000  # GitHub drops the whole summary of a step if it is over 1 MiB
MOST_DESCRIBED = 10
MOST_LISTED = 100
MOST_QUOTED = 2000  # characters


def _listed(lines: list[str]) -> str:
    hidden = len(lines) - MOST_LISTED
    return md.bullets(lines[:MOST_LISTED] + [f"and {hidden:,} more in report.html"] * (hidden > 0))


def _line(entry: Entry) -> str:
    facts = entry.finding.facts
    parts = [f"**{entry.status}** {md.code(facts.id)}: {md.prose(wording.title(entry.finding))}."]
    parts += ["Not judged in this run."] * (entry.outcome == "unjudged")
    parts += [md.prose(facts.note), facts.link and md.link(facts.link)]
    return " ".join(filter(None, parts))


def _described(run: Run, entry: Entry, out: Path) -> Iterator[str]:
    finding, facts = entry.finding, entry.finding.facts
    yield f"### {entry.status.capitalize()}: {md.prose(wording.title(finding))}"
    yield f"{md.code(facts.id)} on {md.code(facts.oracle)}. {wording.standing(entry)}"
    yield facts.message and md.block(clipped(facts.message, MOST_QUOTED))
    if facts.model_nodes:
        yield f"In the model at {', '.join(map(md.code, facts.model_nodes))}."
    yield _listed([md.prose(line) for line in (*facts.remarks, *facts.bisection)])
    yield md.folded("Program", md.block(clipped(as_text(finding.case), MOST_QUOTED)))
    yield md.block(next_steps(run, entry, out)[0].command, "sh")


def _oracles(run: Run) -> list[str]:
    ran = [
        f"{md.code(title)} with {md.code(facts.get('library', ''))}: "
        + (wording.tallied(run.tally.totals(title)) or "no case")
        for title, facts in run.environments.items()
    ]
    return ran + [f"{md.code(o)} was left out: {md.code(why)}" for o, why in run.left_out.items()]


def _blocks(run: Run, out: Path) -> Iterator[str]:
    yield f"## shapefuzz: {wording.headline(run)}"
    yield run.problem and md.block(clipped(run.problem, 5 * MOST_QUOTED))
    yield wording.unfinished(run)
    yield f"{counted(run.tally.cases, 'case')} in {run.seconds:,.0f} s, with seed {run.seed}."
    if counts := wording.by_status(run):
        numbers = " | ".join(f"{count:,}" for count in counts.values())
        yield f"| {' | '.join(counts)} |\n|{'--:|' * len(counts)}\n| {numbers} |"
    described = wording.by_urgency(run.news)[:MOST_DESCRIBED]
    for entry in described:
        yield from _described(run, entry, out)
    others = wording.by_urgency(run.entries)[len(described) :]
    sections = {
        "Other findings" if described else "Findings": list(map(_line, others)),
        "Failures that the run did not get to confirm": [
            f"{kind} on {md.code(oracle)}: {md.code(seed)}" for oracle, kind, seed in run.untriaged
        ],
        "Oracles": _oracles(run),
    }
    for heading, lines in sections.items():
        yield f"### {heading}\n\n{_listed(lines)}" if lines else ""
    if run.model:
        yield f"### Model\n\n{md.prose(str(run.model))}."
        yield _listed(list(map(md.prose, run.model.notes)))
    for title, coverage in run.model_coverage().items():
        yield f"{md.code(title)}: {coverage}."
        yield _listed(list(map(md.prose, wording.missed(coverage))))


def step_summary(run: Run, out: Path) -> str:
    blocks = list(_blocks(run, out))
    ends = list(accumulate(len(block.encode()) + 2 for block in blocks))
    fitting = blocks[: bisect_right(ends, MOST_BYTES)]
    return md.document(fitting + ["The rest is in report.html."] * (fitting != blocks))
