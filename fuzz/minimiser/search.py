"""Repeats the passes until none of them finds a simpler case that still fails."""

from collections.abc import Callable, Iterator

from shapefuzz.engine.errors import CaseError
from shapefuzz.engine.graph.case import Case
from shapefuzz.engine.graph.transform import plain_names, renamed
from shapefuzz.engine.graph.validate import validate
from shapefuzz.engine.values.tensor import Tensor
from shapefuzz.fuzz.minimiser import detail_passes, graph_passes, memory_passes, shape_passes
from shapefuzz.fuzz.minimiser.edits import Runs, tidied
from shapefuzz.fuzz.minimiser.order import simplicity

Pass = Callable[[Case, Runs], Iterator[Case]]

# The passes that decide a case's signature come first, so that a repeat is recognised early.
PASSES: tuple[Pass, ...] = (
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
    shape_passes.shrink_sizes,
    shape_passes.lower_rank,
    detail_passes.simplify_layouts,
    detail_passes.simplify_attributes,
    detail_passes.simplify_scalars,
    detail_passes.simplify_values,
)


class Enough(Exception):
    """Raised by a predicate to end the search with the simplest case so far."""


class _Search:
    def __init__(self, case: Case, fails: Callable[[Case], bool]) -> None:
        self.best, self.fails = case, fails
        self.runs: list[dict[str, Tensor]] = validate(case)
        self.score = simplicity(case, self.runs)
        self.tried = {repr(case)}

    def improve(self, offer: Pass) -> bool:
        """Takes the first of the pass's candidates that is valid, simpler and still failing."""
        try:
            return any(map(self._adopt, offer(self.best, self.runs)))
        except CaseError:
            return False

    def _adopt(self, candidate: Case) -> bool:
        try:
            candidate = tidied(candidate)
            if (key := repr(candidate)) in self.tried:
                return False
            self.tried.add(key)
            runs = validate(candidate)
        except CaseError:
            return False
        score = simplicity(candidate, runs)
        if score >= self.score or not self.fails(presentable(candidate)):
            return False
        self.best, self.runs, self.score = candidate, runs, score
        return True


def presentable(case: Case) -> Case:
    return detail_passes.spelled_out(renamed(case, plain_names(case)))


def minimise(case: Case, fails: Callable[[Case], bool]) -> Case:
    """A simplest case for which `fails` holds, given that it holds for `case`."""
    search = _Search(case, fails)
    try:
        progress = True
        while progress:
            progress = False
            for offer in PASSES:
                while search.improve(offer):
                    progress = True
    except Enough:
        pass
    return presentable(search.best)
