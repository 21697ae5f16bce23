"""Chooses cases for a slow library, so that every op meets its edge conditions early.

Generating a case costs a hundredth of what such a library takes over it. So several are generated
for each one that is run, and the one that adds most is taken. It is an ordinary case with a seed.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from heapq import nlargest
from itertools import combinations, count, islice
from math import ceil, fsum, prod
from threading import Lock

from shapefuzz.engine.choices import Seeded
from shapefuzz.engine.graph.case import Node
from shapefuzz.engine.ops import DEFINITIONS
from shapefuzz.engine.ops.attributes import Flag, Word
from shapefuzz.engine.values.tensor import Tensor
from shapefuzz.fuzz.campaign.coverage import conditions
from shapefuzz.fuzz.generator.builder import Built
from shapefuzz.fuzz.generator.growth import dtype_pool
from shapefuzz.fuzz.generator.profile import Profile
from shapefuzz.fuzz.generator.tokens import Token, numbered

FAMILIES = ("edge", "edge", "dynamic", "edge", "grad", "edge")
GROUP = 5  # ops that share their cases
ROUNDS = 48  # cases of each group
MOST_NODES = 2  # one node that the library refuses hides the others, and it refuses many
CANDIDATES, STOCK = 20, 100  # that are generated for each case taken, and that are kept for later
# Another node's failure or limit may have hidden a condition, so a repeat breaks a tie.
_WORTH_OF_A_REPEAT = 1 / 32
_WORTHS = {1: 1, 2: 3}  # of one thing, which any case may bring along, and of two together

Aim = tuple[object, ...]  # an op, and one or two things about a node of it


def _forms(node: Node, values: Mapping[str, Tensor]) -> Iterator[object]:
    """What a library chooses an op's code by."""
    op = DEFINITIONS[node.op]
    shape = values[node.args[0]].shape if node.args else ()
    if len(op.arity) > 1:
        yield "operands", min(len(node.args), op.arity[0] + 2)
    if op.spellings:
        yield "spelling", node.spelling
    for key, spec in op.attributes.items():
        value = node.attrs[key]
        if isinstance(spec, Flag | Word) or value is None:
            yield key, value
        elif spec.names_axes and value != () and shape and 0 not in shape:
            # A kernel sees the sizes before, along and after an axis, and any may be 1.
            axis = (value if isinstance(value, int) else value[0]) % len(shape)
            yield key, prod(shape[:axis]) > 1, shape[axis] > 1, prod(shape[axis + 1 :]) > 1


def aims_of(built: Built) -> frozenset[Aim]:
    """Each op's edge conditions and dtypes one by one, and its forms in pairs too."""
    assert built.evaluation is not None
    runs = built.evaluation.runs
    aims: set[Aim] = {*conditions(built.case, runs)}
    for node in built.case.nodes:
        # A library cannot choose code by a size that it does not know.
        forms = [] if built.case.dims else list(_forms(node, runs[0]))
        aims.update((node.op, runs[0][name].dtype.name) for name in node.args[:1])
        aims.update((node.op, *some) for size in (1, 2) for some in combinations(forms, size))
    return frozenset(aims)


def _richest(candidates: Iterator[Token]) -> Iterator[Token]:
    stock: list[tuple[Token, frozenset[Aim]]] = []
    met: Counter[Aim] = Counter()

    def worth(candidate: tuple[Token, frozenset[Aim]]) -> float:
        """`fsum` does not depend on the order of a set."""
        return fsum(_WORTHS[len(aim) - 1] * _WORTH_OF_A_REPEAT ** met[aim] for aim in candidate[1])

    while True:
        for token in islice(candidates, CANDIDATES):
            built = token.built()
            stock.append((token, aims_of(built) if built else frozenset()))
        (token, aims), *stock = nlargest(STOCK, stock, key=worth)
        met.update(aims)
        yield token


class Survey:
    """The groups of ops take turns. A turn's case depends on no other group, job or machine."""

    def __init__(self, seed: int, families: Sequence[str], profile: Profile) -> None:
        self._seed, self._profile = seed, profile
        self._families = [family for family in FAMILIES if family in families]
        ops = Seeded(seed).shuffled([op for op in profile.ops if dtype_pool(profile, op)])
        groups = ceil(len(ops) / GROUP)
        self._groups = [ops[start::groups] for start in range(groups)] if self._families else []
        self._chosen: dict[int, tuple[list[Token], Iterator[Token]]] = {}
        self._lock = Lock()  # the threads of a Dask worker may share it

    def __reduce__(self) -> tuple[object, ...]:
        return Survey, (self._seed, self._families, self._profile)

    def __len__(self) -> int:
        return ROUNDS * len(self._groups)

    def __getitem__(self, turn: int) -> Token:
        lap, group = divmod(turn, len(self._groups))
        with self._lock:
            chosen, more = self._chosen.setdefault(group, ([], _richest(self._candidates(group))))
            chosen += islice(more, max(lap + 1 - len(chosen), 0))
        return chosen[lap]

    def _candidates(self, group: int) -> Iterator[Token]:
        whole = self._profile
        ops = tuple(op for op in whole.ops if op in self._groups[group])
        own = replace(whole, ops=ops, max_ops=max(min(whole.max_ops, MOST_NODES), whole.min_ops))
        for n in count():
            number = numbered(self._seed, -1 - group - n * len(self._groups))
            yield Token(self._families[n % len(self._families)], number, own)
