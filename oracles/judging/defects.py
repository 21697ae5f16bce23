"""Faults so broad that they would show in a great many ops, and so are each one finding."""

from collections.abc import Callable
from dataclasses import dataclass

from shapefuzz.engine.graph.case import Case
from shapefuzz.engine.numerics.rounding import Numerics
from shapefuzz.oracles.judging.verdict import Verdict


@dataclass(frozen=True)
class Defect:
    """It explains a failure that it `may_cause`. If it has `numerics`, which say what it does to a
    result, the result must also be right under those, so that it hides no other bug.
    """

    name: str  # says what is wrong, in a line
    may_cause: Callable[[Case, Verdict], object]
    numerics: Callable[[Numerics], Numerics] | None = None
