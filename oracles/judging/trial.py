"""A case made ready for one oracle: what to read back, what it must be, and the judgement."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import copysign, prod
from typing import Any, NamedTuple
from zlib import crc32

from shapefuzz.engine.errors import CaseError
from shapefuzz.engine.graph.calls import as_called
from shapefuzz.engine.graph.case import Case, Sizes
from shapefuzz.engine.graph.dims import contains
from shapefuzz.engine.graph.infer import infer, valid_nodes
from shapefuzz.engine.graph.memory import Contents
from shapefuzz.engine.graph.transform import strict, without_writes
from shapefuzz.engine.graph.validate import check_decided
from shapefuzz.engine.numerics.dtypes import INT64
from shapefuzz.engine.numerics.enclosure import Value, count_undecided, describe, holds
from shapefuzz.engine.numerics.rounding import Allowance
from shapefuzz.engine.ops import DEFINITIONS
from shapefuzz.engine.values.draws import Draws
from shapefuzz.engine.values.evaluate import Evaluation, evaluate
from shapefuzz.engine.values.probes import probes
from shapefuzz.engine.values.tensor import Periodic, Tensor, unravel
from shapefuzz.oracles.base import Oracle, Unsupported, Values
from shapefuzz.oracles.codegen.program import Program
from shapefuzz.oracles.judging.footprint import is_abstract, size_of
from shapefuzz.oracles.judging.verdict import ALIASING, WRONG_SIGN, Difference, Verdict

HUGE_BYTES = 2**28  # a case with a tensor this large is rationed, and may be skipped
MOST_DIFFERENCES = 16
MOST_PLACES = 256
MOST_DRAWS = 2**16

Observation = tuple[str, Sizes, bytes]


class Expectation(NamedTuple):
    name: str
    tensor: Tensor
    probes: list[int] | None  # None for every element
    values: list[Value]
    is_input: bool
    is_signed: bool  # its zeros must have their signs
    is_written: bool = False  # it is an input that the case overwrites
    among: tuple[str, ...] = ()  # it tells which of these values share memory


def _expect(
    name: str, tensor: Tensor, *, is_input: bool, shapes_only: bool, signed: bool
) -> Expectation:
    elements, places = tensor.elements, None
    if shapes_only:
        places = []
    elif not (tensor.whole or (isinstance(elements, Draws) and elements.count <= MOST_DRAWS)):
        places = probes(tensor)
    values = elements.all() if places is None else [elements[i] for i in places]
    signed = signed and elements.is_signed and tensor.dtype.is_float
    return Expectation(name, tensor, places, values, is_input, signed)


def _with_memory(case: Case, known: Contents, expected: list[Expectation]) -> list[Expectation]:
    """Marks the inputs that are written, and adds what a program's `sharing` must give."""
    written = known.memory.written_inputs(case)
    expected = [e._replace(is_written=e.is_input and e.name in written) for e in expected]
    if case.shapes_only:
        return expected
    names = (*[e.name for e in expected if e.is_input], *case.outputs)
    firsts = known.memory.sharing(names)
    tensor = Tensor(INT64, (len(names),), Periodic(len(names), firsts))
    return [*expected, Expectation("aliasing", tensor, None, firsts, False, False, among=names)]


def _footprint(oracle: Oracle, case: Case, values: Values) -> int:
    if is_abstract(case, values):
        return 0
    stored = (prod(x.layout.stored(values[x.name].shape)) * x.dtype.size for x in case.inputs)
    page_tables = sum(stored) // 512  # all that an aliased input costs
    return oracle.footprint(case, values) + page_tables


class Trial:
    """Raises Unsupported if the oracle cannot take the case, and CaseError if the engine cannot."""

    def __init__(self, oracle: Oracle, case: Case, earlier: Evaluation | None = None) -> None:
        if not oracle.tiers and (case.options or case.calls):
            case = replace(case, options=(), calls=())
        if not oracle.has_writes and case.uses_memory:
            case, earlier = without_writes(case), None
        case = case.exposed() if oracle.eager else case
        if any(node.promotion not in (None, oracle.promotion) for node in case.nodes):
            case, earlier = strict(case), None
        self.case = case
        self._numerics = numerics = oracle.numerics_for(case)
        if earlier and earlier.holds_under(numerics, case):
            self.values = earlier.runs
        else:
            self.values = [evaluate(case, binding, numerics) for binding in case.bindings]
        if missing := oracle.lacks(case, self.values[0]):
            raise Unsupported(missing)
        oracle.admit(case, self.values)
        if case.bindings[0]:
            self._check_the_law()
        self._turns = list(range(len(self.values)))  # places among the bindings and the calls
        if case.calls:
            case = self.case = self._with_answered_calls(oracle)
        self.program = Program(standalone=False)  # for running it alone
        oracle.translate([case], self.program)
        sizes = [size_of(x) for known in self.values for x in known.values()]
        self.huge = max(sizes, default=0) >= HUGE_BYTES
        self.footprint = max(_footprint(oracle, case, known) for known in self.values)
        inputs = [x.name for x in oracle.fed(case)]
        names = [] if case.invalid else inputs + list(case.results)
        signed = case.outputs if numerics.signs_zeros else ()  # a gradient may be summed from 0
        self.expectations: list[list[Expectation]] = []
        for known in self.values:
            shapes_only = case.shapes_only or oracle.may_change_values(case, known)
            expect = partial(_expect, shapes_only=shapes_only)
            self.expectations.append(
                [
                    expect(name, known[name], is_input=i < len(inputs), signed=name in signed)
                    for i, name in enumerate(names)
                ]
            )
            if isinstance(known, Contents):
                self.expectations[-1] = _with_memory(case, known, self.expectations[-1])

    def _with_answered_calls(self, oracle: Oracle) -> Case:
        """Adds the values of the later calls, and leaves out those that cannot be judged."""
        case, kept = self.case, []
        self.values = list(self.values)
        for turn, call in enumerate(case.calls, len(case.bindings)):
            with suppress(CaseError, Unsupported):
                alone = as_called(case, call)
                known = evaluate(alone, None, self._numerics)
                if isinstance(known, Contents):
                    check_decided(alone, known)
                oracle.admit(alone, [known])
                self.values.append(known)
                self._turns.append(turn)
                kept.append(call)
        return replace(case, calls=tuple(kept))

    def _check_the_law(self) -> None:
        for name, inferred in infer(self.case).items():
            for binding, known in zip(self.case.bindings, self.values):
                if not contains(inferred.shape, known[name].shape, binding):
                    raise AssertionError(f"the engine inferred {inferred} for {known[name].shape}")

    def allowances(self) -> set[Allowance]:
        known = self.values[0]
        used = (
            self._numerics.allowance(DEFINITIONS[n.op], known[n.name].dtype)
            for n in valid_nodes(self.case)
        )
        return set(filter(None, used))

    def reads(self) -> list[list[tuple[Sizes, list[int] | None]]]:
        return [[(e.tensor.shape, e.probes) for e in run] for run in self.expectations]

    def judge(self, runs: Sequence[Sequence[Observation]]) -> Verdict:
        """Compares what the library returned under each binding, in order."""
        if self.case.invalid:
            message = f"gave an answer for a case that breaks {self.case.invalid}"
            return Verdict("accepted", message, self.case.nodes[-1].name)
        checked = undecided = 0
        probed = False
        for binding, (expectations, run) in enumerate(zip(self.expectations, runs, strict=True)):
            # Inputs come first: a changed one would make correct results look wrong.
            for expected, observed in zip(expectations, run, strict=True):
                if not _is_right(expected, observed):
                    return replace(_failure(expected, observed), binding=self._turns[binding])
                if expected.is_written or not (expected.is_input or expected.among):
                    values, dtype = expected.values, expected.tensor.dtype
                    if type(expected.tensor.elements) is Draws:
                        values = values[:1]  # draws are judged together, and so count once
                    checked += len(values)
                    probed |= bool(expected.probes)
                    undecided += count_undecided(values, dtype)
        return Verdict("agree", checked=checked, undecided=undecided, probed=probed)


def _is_right(expected: Expectation, observed: Observation) -> bool:
    dtype, shape, elements = expected.tensor
    if observed[:2] != (dtype.name, shape):
        return False
    actual = dtype.unpack(observed[2])
    if type(elements) is Draws:
        return not elements.objection(actual)
    if expected.is_signed and 0 in actual and any(map(_is_missigned, expected.values, actual)):
        return False
    return list(actual) == expected.values or all(map(holds, expected.values, actual))


def _is_missigned(expected: Value, actual: float) -> bool:
    return bool(actual == 0 == expected and copysign(1, actual) != copysign(1, expected))


def _wrongly_shared(expected: Expectation, data: bytes) -> Verdict:
    rows = enumerate(zip(expected.values, INT64.unpack(data)))
    place, firsts = next((i, pair) for i, pair in rows if not holds(*pair))
    name = expected.among[place]
    right, got = ("nothing before it" if i == place else expected.among[i] for i in firsts)
    message = f"{ALIASING}{name} shares memory with {got}, expected with {right}"
    difference = Difference(f"what {name} shares memory with", right, got)
    return Verdict("mutation", message, name, differences=(difference,))


def _failure(expected: Expectation, observed: Observation) -> Verdict:
    if expected.among:
        return _wrongly_shared(expected, observed[2])
    name, (dtype, shape, elements) = expected.name, expected.tensor
    actual_dtype, actual_shape, data = observed

    def failure(kind: str, message: str, *differences: Any) -> Verdict:
        if expected.is_input and not expected.is_written:
            kind, message = "mutation", f"the input was changed: {message}"
        return Verdict(kind, message, name, differences=differences, checksum=crc32(data))

    for kind, right, got in ("dtype", dtype.name, actual_dtype), ("shape", shape, actual_shape):
        if right != got:
            difference = Difference(f"{kind} of {name}", str(right), str(got))
            return failure(kind, f"{name} has {kind} {got}, expected {right}", difference)
    actual = list(dtype.unpack(data))
    if isinstance(elements, Draws):
        return failure("value", f"{name} {elements.objection(actual)}")
    places = expected.probes or range(len(actual))
    rows = list(zip(places, expected.values, actual))
    wrong, opening = [row for row in rows if not holds(*row[1:])], ""
    if not wrong:
        wrong, opening = [row for row in rows if _is_missigned(*row[1:])], WRONG_SIGN
    differences = [
        Difference(f"{name}{unravel(i, shape) or ''}", describe(right, dtype), describe(got, dtype))
        for i, right, got in wrong[:MOST_DIFFERENCES]
    ]
    where, right, got = differences[0]
    share = f"{len(wrong)} of {len(actual)} {'probes' if expected.probes else 'elements'} wrong"
    verdict = failure(
        "value", f"{opening}{where} is {got}, expected {right} ({share})", *differences
    )
    return replace(verdict, wrong_at=tuple(i for i, _, _ in wrong[:MOST_PLACES]))
