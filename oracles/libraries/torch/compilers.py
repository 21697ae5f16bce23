"""torch.compile and torch.export."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeGuard

from shapefuzz.engine.graph.case import ARGUMENT, Case
from shapefuzz.engine.graph.dims import Range
from shapefuzz.engine.graph.infer import infer
from shapefuzz.engine.graph.memory import Contents
from shapefuzz.engine.graph.regions import InputRegion, Region, ViewRegion
from shapefuzz.engine.numerics.rounding import Numerics
from shapefuzz.engine.ops import DEFINITIONS
from shapefuzz.engine.values.tensor import Periodic
from shapefuzz.oracles.base import Oracle, Unsupported, Values
from shapefuzz.oracles.codegen.expressions import Operand, Table, Translation
from shapefuzz.oracles.codegen.program import Program, listed
from shapefuzz.oracles.judging.footprint import size_of
from shapefuzz.oracles.libraries.torch.eager import CPU_ALLOWANCES, Torch
from shapefuzz.oracles.libraries.torch.writer import TorchWriter, hand_over, is_baked

# The spellings that write as a subscript an operand that may have rank 0, and its place.
_SUBSCRIPTS = {"embedding/subscript": 0, "masked_fill/assignment": 1}
_IN_META_KERNEL = re.compile(r"(?s:TorchRuntimeError: .*?): got (\w+)\(['\"](.*)['\"]\)")


def _unless_scalar(place: int, subscripted: Any, called: Any) -> Translation:
    """A subscript of rank 0 is read as a Python number, which a tracer does not have."""
    return lambda y, *xs, **attrs: (subscripted if xs[place].rank else called)(y, *xs, **attrs)


class CompilerWriter(TorchWriter):
    needs_dense_out = True  # Dynamo documents a graph break at any other

    def varying(self) -> dict[str, dict[int, Range]]:
        """For the variable of each argument, its dims that vary, by axis."""
        types = infer(self.case)
        return {
            self.names[name]: {
                a: d for a, d in enumerate(types[name].shape) if isinstance(d, Range)
            }
            for name in self.passed
        }

    def table(self) -> Table:
        entries = {**super().table().entries, "broadcast_with_dims": self._broadcast}
        for key, place in _SUBSCRIPTS.items():
            entries[key] = _unless_scalar(place, entries[key], entries[key.partition("/")[0]])
        return Table(entries)

    def _broadcast(self, y: Operand, x: Operand, sizes: Operand) -> str:
        return f"{x}.expand(torch.broadcast_shapes({x}.shape, {self._symbolic(sizes)}))"

    def _symbolic(self, sizes: Operand) -> str:
        """As sizes that a tracer can follow, without reading a tensor's data."""
        for node in self.case.nodes:
            if self.names[node.name] == sizes.name and node.op == "shape_of":
                return f"{self.names[node.args[0]]}.shape"
        for x in self.case.inputs:
            if self.names[x.name] == sizes.name and x.constant and not x.layout.broadcast:
                return str(tuple(Periodic(x.sizes({})[0], x.fill.cycle(), x.fill.markers).all()))
        raise Unsupported("a shape that depends on a tensor's data")

    def returned_as(self) -> list[str]:
        # A compiled backward pass sends zeros through every other output, and 0 * inf is NaN.
        target = self.case.gradients and self.names[self.case.gradients.of]
        return [f"{y}.detach()" if target and y != target else y for y in self.returned]


class TorchCompiler(Torch):
    runtime_files = (*Torch.runtime_files, Path(__file__).with_name("compiler_runtime.py"))
    numerics = Numerics(signs_zeros=True, overrides=CPU_ALLOWANCES)
    eager = has_meta_tensors = False
    ops = tuple(op for op in Torch.ops if op != "nonzero")  # its shape depends on a tensor's data

    def worded(self, error: str) -> str:
        compiler = re.search(r"\berror: (.*)", error) if "CppCompileError" in error else None
        if compiler:
            # g++ chooses its quotation marks by the locale.
            return "CppCompileError: " + re.sub("[\u2018\u2019]", "'", compiler[1])
        # Dynamo puts the same first line over every error of a meta kernel.
        if wrapped := _IN_META_KERNEL.match(error):
            return ": ".join(wrapped.groups()).replace("\\'", "'")
        return error.partition("\n\nSet TORCHDYNAMO_VERBOSE")[0].partition("\n\nfrom user code")[0]

    def limitation(self, error: str) -> str | None:
        if error.startswith("Unsupported: "):
            return "dynamo cannot trace it: " + error.splitlines()[0].removeprefix("Unsupported: ")
        return super().limitation(error)


_BANNED_WRITE = "torch.compile bans a write through as_strided of another view"


def _is_behind_as_strided(region: Region) -> bool:
    def is_inner_view(x: Region) -> TypeGuard[ViewRegion]:
        return isinstance(x, ViewRegion) and x.node.memory != ARGUMENT

    while is_inner_view(region):
        if region.node.op == "as_strided":
            is_sliced = region.node.attrs["offset"] and not isinstance(region.base, InputRegion)
            if is_sliced or is_inner_view(region.base):
                return True
        region = region.base
    return False


class TorchCompile(TorchCompiler):
    name = "torch:compile"
    remedy = "It needs `pip install torch numpy`, and a C++ compiler on PATH."
    keys = {"device": "cpu", "backend": "inductor"}
    families = ("edge", "dynamic", "grad", "huge", "rewrite", "model", "inplace")
    # Whether a packed case draws the same numbers as it does alone is not specified.
    ops = tuple(op for op in TorchCompiler.ops if not DEFINITIONS[op].is_random)
    compile_seconds, pack = 120, 40
    refusals = {
        **TorchCompiler.refusals,
        r"mutation on a view chain .* was an as_strided": _BANNED_WRITE,
        r"does not yet handle input mutations on views with different dtypes": (
            "AOTAutograd takes no write to inputs of different dtypes that share memory"
        ),
    }

    def admit(self, case: Case, values: Sequence[Values]) -> None:
        super().admit(case, values)
        # Its own refusal would cost a compile of the whole pack.
        if isinstance(known := values[0], Contents) and self.options["backend"] != "eager":
            for name in case.writes:
                if _is_behind_as_strided(known.memory.regions[name]):
                    raise Unsupported(_BANNED_WRITE)

    @property
    def imports_user_code(self) -> bool:
        return ":" in self.options["backend"]

    def start(self) -> str:
        return f"start_compiler({self.device!r}, {self.options['backend']!r})"

    def stages(self) -> dict[str, Oracle]:
        order = ["eager", "aot_eager", self.options["backend"]]
        earlier = order[: order.index(self.options["backend"])]
        words = ("dynamo's tracing alone (eager)", "no code generation (aot_eager)")
        return {setting: self.having(backend=name) for setting, name in zip(words, earlier)}

    def footprint(self, case: Case, values: Values) -> int:
        # A compiler is free to copy what eager torch returns as a view.
        outputs = sum(size_of(values[name]) for name in case.outputs)
        return max(super().footprint(case, values), outputs)

    def translate(self, cases: Sequence[Case], program: Program) -> None:
        suffixes = [f"_{i}" for i in range(len(cases))] if len(cases) > 1 else [""]
        writers = [CompilerWriter(c, program, self.device, s) for c, s in zip(cases, suffixes)]
        arguments = listed(w.arguments for w in writers if w.arguments)
        for writer in writers:
            writer.define()
        if len(writers) > 1:
            program.add(f"def program({arguments}):")
            program.add(f"    return [{listed(f'*{w.function}({w.arguments})' for w in writers)}]")
        program.add("def run():")
        program.add(f"    function = compiled(program, {self.options['backend']!r})")
        for turn in range(len(cases[0].bindings)):
            for writer in writers:
                writer.make_inputs(writer.case.bindings[turn])
                for variable, axes in writer.varying().items():
                    if axes:
                        program.add(f"    vary({variable}, {listed(axes)})")
            returned = listed(y for writer in writers for y in writer.received)
            program.add(f"    [{returned}] = function({arguments})")
            hand_over(writers)


_AUTO = "torch.export.Dim.AUTO"
_GUARDED = re.compile(
    r"Constraints violated|ConstraintViolationError|Guard failed|Expected input at .* to be"
    r"|GuardOnDataDependentSymNode|Runtime assertion failed|conflicts between user-specified ranges"
)
_NARROWED = re.compile(
    r"in the specified range (?:(\d+) <= )?\w+ <= (\d+) satisfy the generated guard "
    r"(\d+) <= \S+ and \S+ <= (\d+)$",
    re.MULTILINE,
)


def _loses_only_its_top(error: str) -> bool:
    """Whether export's one objection is to the greatest size of a declared range.

    It says that it cannot serve sizes that take another branch than the example does. A bound that
    lies at the top of the range has all of the range on one side, so there is no such branch.
    """
    found = _NARROWED.search(error)
    if not found or error.count("\n  - ") != 1:
        return False
    lo, hi, least, most = (int(number or 2) for number in found.groups())
    return (least, most) == (max(lo, 2), hi - 1)


class TorchExport(TorchCompiler):
    name = "torch:export"
    families = ("edge", "dynamic", "model", "inplace")
    compile_seconds = 30

    def admit(self, case: Case, values: Sequence[Values]) -> None:
        super().admit(case, values)
        if case.dims and max(min(binding.values()) for binding in case.bindings) < 2:
            raise Unsupported("export needs an example in which every dynamic size is at least 2")
        if all(map(is_baked, case.inputs)):
            raise Unsupported("a program without inputs")

    def translate(self, cases: Sequence[Case], program: Program) -> None:
        [case] = cases
        writer = CompilerWriter(case, program, self.device)
        writer.define()
        program.add("def run():")
        variables = {}
        for number, (name, dim) in enumerate(case.dims.items()):
            variables[name] = f"n{number}"
            # An unnamed dim leaves export to find its own relations and limits.
            limit = f", max={dim.hi}" if dim.hi < 2**62 else ""
            declared = f'Dim("n{number}", min={dim.lo}{limit})'
            is_unnamed = name.startswith("_") or dim.lo == dim.hi
            program.add(f"    n{number} = torch.export.{'Dim.AUTO' if is_unnamed else declared}")
        dims = [
            listed(f"{a}: {variables[d.name] if d.name else _AUTO}" for a, d in axes.items())
            for axes in writer.varying().values()
        ]
        writer.make_inputs(max(case.bindings, key=lambda b: min(b.values(), default=0)))
        shapes = listed(f"{{{axes}}}" for axes in dims)
        program.add(f"    function = exported(program, [{writer.arguments}], [{shapes}])")
        for binding in case.bindings:
            if case.dims or case.writes:
                writer.make_inputs(binding)
            program.add(f"    [{listed(writer.received)}] = function({writer.arguments})")
            hand_over([writer])

    def limitation(self, error: str) -> str | None:
        if _GUARDED.search(error) and not _loses_only_its_top(error):
            return "export refuses some of the declared sizes by a guard"
        return super().limitation(error)
