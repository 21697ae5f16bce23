"""Repeats the passes until none of them finds a simpler case that still fails."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice, zip_longest
from typing import NamedTuple

from shapefuzz.engine.errors import CaseError
from shapefuzz.engine.graph.case import Case
from shapefuzz.engine.graph.transform import plain_names, renamed
from shapefuzz.engine.graph.validate import validate
from shapefuzz.engine.values.tensor import Tensor
from shapefuzz.fuzz.minimiser import (
    call_passes,
    detail_passes,
    graph_passes,
    memory_passes,
    shape_passes,
)
from shapefuzz.fuzz.minimiser.edits import Runs, tidied
from shapefuzz.fuzz.minimiser.order import simplicity
from shapefuzz.oracles.base import Unsupported

Pass = Callable[[Case, Runs], Iterator[Case]]
Fit = Callable[[Case], Case]  # makes a whole case of what a pass has edited
FirstFailing = Callable[[Sequence[Case]], int | None]

# The passes that decide a case's signature come first, so that a repeat is recognised early.
_DECIDING: tuple[Pass, ...] = (
    call_passes.drop_calls,
    call_passes.drop_options,
    graph_passes.drop_gradients,
    graph_passes.make_valid,
    memory_passes.isolate_from_writes,
    memory_passes.drop_writes,
    graph_passes.simplify_spellings,
    graph_passes.make_strict,
    graph_passes.make_static,
    graph_passes.isolate_a_node,
    graph_passes.drop_outputs,
    graph_passes.replace_by_input,
    memory_passes.drop_aliasing,
    memory_passes.simplify_writes,
    graph_passes.open_composites,
    graph_passes.bypass_a_node,
    graph_passes.drop_operands,
    graph_passes.swap_ops,
    graph_passes.fix_dims,
    detail_passes.simplify_dtypes,
)
_POLISHING: tuple[Pass, ...] = (
    shape_passes.shrink_sizes,
    shape_passes.drop_the_scout,
    shape_passes.lower_rank,
    detail_passes.simplify_layouts,
    detail_passes.simplify_attributes,
    detail_passes.simplify_scalars,
    detail_passes.simplify_values,
)
PASSES = (*_DECIDING, *_POLISHING)


class Rounds(NamedTuple):
    width: int  # candidates in each
    deciding: int
    polishing: int


class Enough(Exception):
    """Raised by a predicate to end the search with the simplest case so far."""


class _Candidate(NamedTuple):
    score: tuple[float, ...]
    case: Case
    runs: list[dict[str, Tensor]]


class _Search:
    def __init__(self, case: Case, fit: Fit = tidied) -> None:
        self._fit = fit
        runs = validate(case)
        self.best = _Candidate(simplicity(case, runs), case, runs)
        self.tried = {repr(case)}

    def offers(self, offer: Pass) -> Iterator[_Candidate]:
        """The pass's candidates that are valid, simpler and not yet tried."""
        with suppress(CaseError):
            for case in offer(self.best.case, self.best.runs):
                if (candidate := self._valid(case)) and candidate.score < self.best.score:
                    yield candidate

    def _valid(self, case: Case) -> _Candidate | None:
        try:
            case = self._fit(case)
            if (key := repr(case)) in self.tried:
                return None
            self.tried.add(key)
            runs = validate(case)
        except (CaseError, Unsupported):
            return None
        return _Candidate(simplicity(case, runs), case, runs)

    def improve(self, offer: Pass, fails: Callable[[Case], bool]) -> bool:
        """Takes the first of the pass's candidates that still fails."""
        found = next((c for c in self.offers(offer) if fails(presentable(c.case))), None)
        self.best = found or self.best
        return found is not None

    def round(self, offers: Iterator[_Candidate], width: int, first_failing: FirstFailing) -> bool:
        """Takes the simplest of `width` candidates that still fails. False if there are none."""
        candidates = sorted(islice(offers, width), key=lambda candidate: candidate.score)
        if not candidates:
            return False
        place = first_failing([presentable(candidate.case) for candidate in candidates])
        self.best = self.best if place is None else candidates[place]
        return True


def presentable(case: Case) -> Case:
    return detail_passes.spelled_out(renamed(case, plain_names(case)))


def minimise(
    case: Case, fails: Callable[[Case], bool], passes: Sequence[Pass] = PASSES, fit: Fit = tidied
) -> Case:
    """A simplest case for which `fails` holds, given that it holds for `case`."""
    search = _Search(case, fit)
    try:
        progress = True
        while progress:
            progress = False
            for offer in passes:
                while search.improve(offer, fails):
                    progress = True
    except Enough:
        pass
    return presentable(search.best.case)


def minimise_in_rounds(case: Case, first_failing: FirstFailing, rounds: Rounds) -> Case:
    """For a library on which a try is dear and several of them together cost little more.

    The rounds are counted, so sizes and values end smaller but not always smallest.
    """
    search = _Search(case)
    with suppress(Enough):
        for _ in range(rounds.deciding):
            in_order = chain.from_iterable(map(search.offers, _DECIDING))
            if not search.round(in_order, rounds.width, first_failing):
                break
        for _ in range(rounds.polishing):
            in_turn = chain.from_iterable(zip_longest(*map(search.offers, _POLISHING)))
            if not search.round(filter(None, in_turn), rounds.width, first_failing):
                break
    return presentable(search.best.case)
