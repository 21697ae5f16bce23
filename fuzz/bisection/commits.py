"""A repository's commits as a timeline. Git's own bisect chooses which to try."""

import shlex

from shapefuzz.fuzz.bisection.predicate import BuildResult, Outcome, Predicate
from shapefuzz.fuzz.bisection.timeline import BisectionError, Edge, Say, Side, Test, Timeline
from shapefuzz.fuzz.bisection.worktree import Checkout
from shapefuzz.oracles.process.nursery import Unavailable

# Python tells a stale .pyc by size and whole seconds, which two quick checkouts can have in common.
_LAUNCHER = """#!/bin/sh
export PYTHONPATH={folder}${{PYTHONPATH:+:$PYTHONPATH}} PYTHONDONTWRITEBYTECODE=1
exec {python} "$@"
"""


class Commits(Timeline):
    noun = "commit"

    def __init__(self, predicate: Predicate, say: Say, worktree: Checkout, build: str) -> None:
        super().__init__(predicate, say)
        self._worktree, self._git, self._build = worktree, worktree.git, build
        self._launcher = worktree.folder.with_name("python")
        folder, python = shlex.quote(str(worktree.folder)), shlex.quote(predicate.oracle.python)
        script = _LAUNCHER.format(folder=folder, python=python)
        self._launcher.write_text(script, errors="surrogateescape")
        self._launcher.chmod(0o700)

    def name(self, point: str) -> str:
        header_and_subject = self._git("rev-list", "--max-count=1", "--format=%s", point)
        subject = header_and_subject.partition("\n")[2]
        return f'{point[:12]} ("{subject[:100]}")'

    def examine(self, point: str) -> BuildResult:
        # Untracked files stay, so that builds are incremental.
        self._git("checkout", "--force", "--detach", point)
        if problem := self._worktree.build(self._build):
            return BuildResult(Outcome.UNTESTED, problem)
        try:
            return self.predicate.in_interpreter(str(self._launcher))
        except Unavailable as reason:
            return BuildResult(Outcome.UNTESTED, str(reason))

    def side(self, bad: str, good: str) -> Side:
        is_later = self._worktree.attempt("merge-base", "--is-ancestor", bad, good).returncode == 0
        return Side.LATER if is_later else Side.EARLIER

    def beyond(self, bad: str) -> dict[Side, list[str]]:
        return {Side.EARLIER: self._git("rev-list", "--first-parent", bad, "--").split()[1:]}

    def narrow(self, inside: str, outside: str, side: Side, holds: Test) -> Edge:
        is_earlier = side is Side.EARLIER
        new, old = (inside, [outside]) if is_earlier else (outside, [inside])
        skipped: set[str] = set()
        self._git("bisect", "start", "--no-checkout")
        marks = [("old", old[0]), ("new", new)]
        while True:
            for mark in marks:
                done = self._worktree.attempt("bisect", *mark)
            between = self._git("rev-list", "--topo-order", new, "--not", *old, "--").split()[1:]
            # Git fails both when only skipped commits are left, and when it cannot go on.
            if done.returncode and not (between and skipped.issuperset(between)):
                raise BisectionError(f"git bisect: {(done.stderr or done.stdout).strip()}")
            point = self._git("rev-parse", "BISECT_HEAD")
            if skipped.issuperset(between) and not self._is_unmarked_base(point, new, old, skipped):
                break
            outcome = self.at(point).outcome
            if outcome is Outcome.UNTESTED:
                marks = [("skip", point)]
                skipped.add(point)
            elif holds(outcome) == is_earlier:
                marks, new = [("new", point)], point
            else:
                marks = [("old", point)]
                old.append(point)
        self._git("bisect", "reset")
        # Of the commits that were tried, the one from which the fewest lead to the change.
        before = min(old, key=lambda commit: len(self._git("rev-list", f"{commit}...{new}", "--")))
        return Edge(*((new, before) if is_earlier else (before, new)), between[::-1])

    def _is_unmarked_base(self, point: str, new: str, old: list[str], skipped: set[str]) -> bool:
        """When the ends are on different branches, git first asks about the commit they share."""
        is_marked = point in (new, *old) or point in skipped
        return not is_marked and point in self._git("merge-base", "--all", new, *old).split()
