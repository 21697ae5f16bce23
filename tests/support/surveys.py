"""Runs generated cases on a library, and sorts out what no known bug accounts for."""

import re
from collections import Counter
from itertools import chain, islice, product
from math import inf, prod
from zlib import crc32

from interpreters import require_its_bugs
from known_bugs import bug_of
from library_table import library_of
from samples import EFFORT

from shapefuzz.engine.graph.listing import as_text
from shapefuzz.engine.ops import DEFINITIONS
from shapefuzz.fuzz.generator.tokens import Token, numbered
from shapefuzz.fuzz.seeds.writing import seed_of
from shapefuzz.oracles.judging.verdict import Verdict

CHOICE = 5  # cases of an op with attributes that are made for each one that is run
# An oracle counts these as limits, but a slip in a translation is refused in the same words.
_MAY_BE_OURS = re.compile("onnx's checker rejects|this release has no")


def _is_telling(case):
    """Whether it has several different elements, so that a wrong op would likely show."""
    sizes = case.bindings[0]
    varied = (x for x in case.inputs if len(set(x.fill.values)) > 1)
    return not case.inputs or any(prod(x.sizes(sizes)) > 1 for x in varied)


def _sort_of(value):
    """An attribute's value, as far as a translation is likely to tell it from others."""
    if isinstance(value, tuple):
        return min(len(value), 2), frozenset(map(_sort_of, value))
    return (value < 0, value == 0, value > 1) if isinstance(value, int | float) else str(value)


def _traits(case):
    """Each sort of attribute, beside each thing about the inputs that may decide if it shows."""
    facts = {("rank", min(len(x.shape), 3)) for x in case.inputs}
    facts |= {v for x in case.inputs for v in x.fill.values if abs(v) == inf}
    attrs = [(key, _sort_of(value)) for node in case.nodes for key, value in node.attrs.items()]
    return set(product(attrs, facts))


def _generated(family, profile, most):
    # With one seed for all, every op would meet the same few shapes and dtypes.
    seed = crc32(" ".join(profile.ops).encode())
    tokens = (Token(family, numbered(seed, index), profile) for index in range(most))
    return ((token, case) for token in tokens if (case := token.case()))


class Survey:
    """Judges about `count` cases, and then only telling ones until `enough` of those have agreed.

    So no particular seed matters, and a library that is slow runs few cases that say little.
    For an op that the library lacks, it stops instead once it has met the excuse `until`.
    """

    def __init__(self, checker, family, profile, count, enough=None, until=None):
        self._checker = checker
        self.enough = enough = enough or library_of(checker.oracle.name).agreeing * EFFORT
        self.agreed, self.failures = 0, []
        self.excuses = Counter()  # the reasons of limits, and the ids of known bugs
        cases = _generated(family, profile, most=10 * count + 100 * enough)
        unusual, usual = [], []
        if len(profile.ops) == 1 and DEFINITIONS[profile.ops[0]].attributes:
            unusual, usual = self._sorted_out(islice(cases, CHOICE * count))
        admitted = self._admitted(chain(usual, cases))
        chosen = unusual[: 2 * count]
        self._judge(chosen + list(islice(admitted, max(count - len(chosen), 0))))
        telling = islice((drawn for drawn in admitted if _is_telling(drawn[1])), 20 * enough)
        while until not in self.excuses:
            wanted = 1 if until else max(enough - self.agreed, 0)
            if not (more := list(islice(telling, wanted))):
                break
            self._judge(more)

    def _admitted(self, cases):
        for token, case in cases:
            if isinstance(trial := self._checker.prepare(case), Verdict):
                self.excuses[trial.message] += 1
            else:
                yield token, case, trial

    def _sorted_out(self, cases):
        """The admitted cases that have a trait which none before them has, and the other cases.

        A rare attribute often has its own branch in a translation, and making a case is cheap.
        """
        seen, unusual, usual = set(), [], []
        for token, case in cases:
            if (traits := _traits(case)) <= seen or not _is_telling(case):
                usual.append((token, case))
            elif admitted := list(self._admitted([(token, case)])):
                seen |= traits
                unusual += admitted
        return unusual, usual

    def _judge(self, drawn):
        verdicts = self._checker.judge([trial for _, _, trial in drawn])
        for (token, case, _), verdict in zip(drawn, verdicts, strict=True):
            if verdict.kind == "agree":
                self.agreed += _is_telling(case) and verdict.checked > verdict.undecided
            elif not verdict.judged:
                self.excuses[verdict.message] += 1
            elif bug := bug_of(self._checker, case, verdict):
                self.excuses[bug.facts.id] += 1
            else:
                seed = seed_of(token, self._checker.oracle.label)
                self.failures.append(f"{seed}\n{as_text(case)}\n{verdict.kind}: {verdict.message}")

    def assert_nothing_new(self, absent=()):
        """`absent` holds the reasons for which the cases' ops are known to be refused."""
        suspect = [why for why in self.excuses if _MAY_BE_OURS.match(why) and why not in absent]
        assert not suspect, f"the library does not know what the translation wrote: {suspect}"
        if self.failures:
            require_its_bugs(self._checker)
        shortest = "\n\n".join(sorted(self.failures, key=len)[:3])
        assert not self.failures, f"{len(self.failures)} match no known bug:\n\n{shortest}"
