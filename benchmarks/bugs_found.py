"""Writes the tables of docs/bugs-found.md from the facts of the findings in regressions/cases.

python benchmarks/bugs_found.py
"""

import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from shapefuzz.regressions.finding import Finding, release_of
from shapefuzz.regressions.severity import LEVELS, severity_of
from shapefuzz.regressions.store import regressions_in

ROOT = Path(__file__).parent.parent
PAGE = ROOT / "docs" / "bugs-found.md"
START, END = "<!-- benchmarks/bugs_found.py writes from here -->\n", "<!-- to here -->\n"
# By the library's own name, its newest release, where the tests are pinned to an older one.
NEWEST = {"torch": "2.16.0", "migraphx": "2.17.0", "mxnet": "1.9.1", "dynet": "2.1.2"}


def releases_of(finding):
    facts = finding.facts
    return facts.releases or release_of(facts.environment["library"]).public


def last_seen(finding):
    return max(filter(None, map(release_of, releases_of(finding).replace(",", " ").split())))


class SharedCause(NamedTuple):
    findings: list[Finding]  # the first stands for all

    @property
    def level(self):
        return min((severity_of(f).level for f in self.findings), key=LEVELS.index)

    def is_in(self, release):
        return any(last_seen(f) >= release and not f.facts.fixed_in for f in self.findings)


def bugs_by_folder(cases):
    """A bug is listed in the folder of the finding that stands for it."""
    found = {
        stored.finding.facts.id: (path.parent.name, stored.finding)
        for path, stored in regressions_in(cases).items()
        if stored.finding and path.parent != cases
    }
    folders = defaultdict(dict)
    for name, (folder, finding) in sorted(found.items(), key=lambda x: bool(x[1][1].facts.same_as)):
        facts = finding.facts
        if not (facts.note and (facts.releases or "library" in facts.environment)):
            raise SystemExit(f"{name} needs a note, and releases or an environment")
        first = facts.same_as or name
        folder = found[first][0] if first in found else folder
        if facts.same_as and first not in folders[folder]:
            raise SystemExit(f"{name}: same_as must name a stored finding that has no same_as")
        folders[folder].setdefault(first, SharedCause([])).findings.append(finding)
    return {folder: list(bugs.values()) for folder, bugs in sorted(folders.items())}


def as_text(note):
    """Outside code spans, a note's own characters must not turn into markup."""
    parts = " ".join(note.split()).split("`")
    parts[::2] = [re.sub(r"[\\<\[*]|(?<!\w)_", r"\\\g<0>", part) for part in parts[::2]]
    return "`".join(parts).replace("|", r"\|")


def row(*cells):
    return f"| {' | '.join(map(str, cells))} |"


def described(finding):
    facts = finding.facts
    word = "**on purpose**" if facts.intended else "upstream"
    link = f" ([{word}]({facts.link}))" if facts.link else ""
    return f"{as_text(facts.note).removesuffix('.')}{link}: `{facts.id}`"


def table(bugs):
    yield from (row("Bug", "Severity", "Seen in", "Fixed in"), "|---|---|---|---|")
    for bug in sorted(bugs, key=lambda bug: LEVELS.index(bug.level)):
        seen = dict.fromkeys(map(releases_of, bug.findings))
        fixed = dict.fromkeys(f.facts.fixed_in for f in bug.findings if f.facts.fixed_in)
        yield row(
            "<br>".join(map(described, bug.findings)), bug.level, *map("<br>".join, (seen, fixed))
        )


def totals(folders):
    yield row(
        "Library",
        "Newest release",
        "Bugs in it",
        *map(str.title, LEVELS),
        "On purpose",
        "Only in older ones",
    )
    yield "|---|---|" + "--:|" * 6
    total = Counter()
    columns = ("bugs", *LEVELS, "intended", "older")
    for folder, bugs in folders.items():
        newest = max(last_seen(finding) for bug in bugs for finding in bug.findings)
        newest = max(newest, Version(NEWEST.get(folder.partition("-")[0], "0")))
        counts = Counter()
        for bug in bugs:
            if bug.findings[0].facts.intended:
                counts["intended"] += 1
            else:
                counts.update(["bugs", bug.level] if bug.is_in(newest) else ["older"])
        total += counts
        yield row(f"[{folder}](#{folder})", newest, *(counts[column] for column in columns))
    yield row("In all", "", *(total[column] for column in columns))


def page(text, cases=ROOT / "regressions" / "cases"):
    """The page with its tables made afresh."""
    folders = bugs_by_folder(cases)
    lines = ["", *totals(folders), ""]
    for folder, bugs in folders.items():
        lines += [f"## {folder}", "", *table(bugs), ""]
    return text.partition(START)[0] + START + "\n".join(lines) + "\n" + END + text.partition(END)[2]


if __name__ == "__main__":
    PAGE.write_text(page(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
