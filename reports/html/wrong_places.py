"""Where in a tensor the wrong elements lie, as the geometry of a picture."""

from collections.abc import Iterable
from functools import partial
from itertools import groupby
from typing import NamedTuple

from shapefuzz.engine.errors import CaseError
from shapefuzz.engine.graph.case import Sizes
from shapefuzz.engine.values.evaluate import evaluate, for_some_library
from shapefuzz.engine.values.probes import probes
from shapefuzz.engine.values.tensor import Tensor
from shapefuzz.oracles.judging.comparing import MOST_PLACES
from shapefuzz.oracles.scout.plan import LARGEST_SCREENED
from shapefuzz.regressions.finding import Finding

MOST_COLUMNS, MOST_ROWS = 48, 24
WRAPPED_AT = 32  # so that a fault of a vector lane or tail lines up
LINE_LENGTH = 400
_LABEL_WIDTH = 60


class Grid(NamedTuple):
    """A tensor that was compared or screened whole. The cells of each colour are SVG path data."""

    shape: Sizes
    columns: int
    rows: int
    row_length: int  # in elements
    per_cell: int  # the most elements that a cell stands for
    is_sample: bool
    right: str
    wrong: str
    unrecorded: str


class Line(NamedTuple):
    """A tensor that was compared at probes, as a line from its first element to its last."""

    shape: Sizes
    last: int
    marks: list[tuple[int, str]]
    right: str
    wrong: str
    unrecorded: str


def _recorded_up_to(wrong: list[int], count: int) -> int:
    return wrong[-1] if len(wrong) >= MOST_PLACES else count


def _runs(cells: Iterable[tuple[int, int]]) -> str:
    """A stroke for each run of neighbouring cells in a row."""
    runs = groupby(enumerate(sorted(cells)), lambda item: (item[1][0], item[1][1] - item[0]))
    strokes = ([cell for _, cell in run] for _, run in runs)
    return "".join(f"M{run[0][1]} {run[0][0]}h{len(run)}" for run in strokes)


def _grid(shape: Sizes, count: int, wrong: list[int], *, is_sample: bool) -> Grid:
    length = next((size for size in reversed(shape) if size > 1), 1)
    if length == count > MOST_COLUMNS:
        length = WRAPPED_AT
    lines = -(-count // length)
    across, down = -(-length // MOST_COLUMNS), -(-lines // MOST_ROWS)
    columns, rows = -(-length // across), -(-lines // down)
    bad = {(index // length // down, index % length // across) for index in wrong}
    known = -1 if is_sample else _recorded_up_to(wrong, count)
    right: list[tuple[int, int]] = []
    unrecorded: list[tuple[int, int]] = []
    for row in range(rows):
        for column in range(columns):
            if row * down * length + column * across < count and (row, column) not in bad:
                last_line = min((row + 1) * down, lines) - 1
                last = last_line * length + min((column + 1) * across, length) - 1
                (unrecorded if min(last, count - 1) > known else right).append((row, column))
    paths = map(_runs, (right, bad, unrecorded))
    return Grid(shape, columns, rows, length, across * down, is_sample, *paths)


def _line(tensor: Tensor, wrong: list[int]) -> Line:
    count, size = tensor.elements.count, tensor.dtype.size

    def at(index: int) -> int:
        return index * LINE_LENGTH // count

    def ticks(indices: Iterable[int]) -> str:
        return "".join(f"M{x} 0v22" for x in sorted(set(map(at, indices))))

    marks: list[tuple[int, str]] = []
    wraps = [(2**32, "2³²"), (2**31, "2³¹"), (2**32 // size, "4 GiB"), (2**31 // size, "2 GiB")]
    for index, label in wraps:
        if index < count and all(abs(at(index) - x) > _LABEL_WIDTH for x, _ in marks):
            marks.append((at(index), label))
    known, others = _recorded_up_to(wrong, count), set(probes(tensor)) - set(wrong)
    right, unrecorded = (i for i in others if i <= known), (i for i in others if i > known)
    return Line(tensor.shape, count - 1, marks, ticks(right), ticks(wrong), ticks(unrecorded))


def wrong_places(finding: Finding) -> Grid | Line | None:
    """None where no place was recorded, or an edited file's places no longer fit its case."""
    case, facts = finding.case, finding.facts
    wrong = sorted(set(facts.wrong_at))
    if not wrong or not 0 <= facts.binding < len(case.bindings):
        return None
    try:
        values = for_some_library(partial(evaluate, case, case.bindings[facts.binding]))
        tensor = values.get(facts.node or "")
        if tensor is None or wrong[0] < 0 or wrong[-1] >= tensor.elements.count:
            return None
        if tensor.elements.count <= LARGEST_SCREENED:
            return _grid(tensor.shape, tensor.elements.count, wrong, is_sample=not tensor.whole)
        return _line(tensor, wrong)
    except CaseError:
        return None
