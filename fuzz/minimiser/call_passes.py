"""Passes that offer cases with fewer calls and fewer options."""

from collections.abc import Iterator
from dataclasses import replace

from shapefuzz.engine.graph.calls import as_called
from shapefuzz.engine.graph.case import Case
from shapefuzz.engine.graph.options import without_tier
from shapefuzz.fuzz.minimiser.edits import Runs


def drop_calls(case: Case, runs: Runs) -> Iterator[Case]:
    """Each call alone, or else with one less before or after it."""
    calls = case.calls
    if calls:
        yield replace(case, calls=())
    yield from (as_called(case, call) for call in calls)
    yield from (replace(case, calls=(call,)) for call in calls)
    for i, call in enumerate(calls):
        yield replace(case, calls=calls[:i] + calls[i + 1 :])
        for fewer in replace(call, inputs=()), replace(call, scalars=()):
            yield replace(case, calls=(*calls[:i], fewer, *calls[i + 1 :]))


def drop_options(case: Case, runs: Runs) -> Iterator[Case]:
    """The tier stays, since the whole compiler is dearer than a part of it."""
    for option in without_tier(case.options):
        yield replace(case, options=tuple(other for other in case.options if other != option))
