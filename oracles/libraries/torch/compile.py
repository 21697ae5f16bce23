"""torch.compile: its tiers, what it refuses, and which cases may share a program."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeGuard

from shapefuzz.engine.graph import options as o
from shapefuzz.engine.graph.case import ARGUMENT, Case
from shapefuzz.engine.graph.memory import Contents
from shapefuzz.engine.graph.regions import InputRegion, Region, ViewRegion
from shapefuzz.engine.numerics.rounding import Numerics
from shapefuzz.engine.ops import DEFINITIONS
from shapefuzz.oracles.base import Oracle, Unsupported, Values
from shapefuzz.oracles.codegen.program import Program
from shapefuzz.oracles.codegen.script import Script
from shapefuzz.oracles.judging.footprint import size_of
from shapefuzz.oracles.libraries.torch import compiler_script
from shapefuzz.oracles.libraries.torch.compile_writer import CENSUS, INDUCTOR, write_compiled
from shapefuzz.oracles.libraries.torch.compilers import TorchCompiler
from shapefuzz.oracles.libraries.torch.writer import is_cuda
from shapefuzz.oracles.nvidia import FAST_SIGMOID, flushing

_BACKENDS = {
    o.UNCOMPILED: "",
    o.TRACED: "eager",
    o.FUNCTIONAL: "aot_eager",
    o.DECOMPOSED: "aot_eager_decomp_partition",
}
_STAGES = {
    "eager": "dynamo's tracing alone (eager)",
    "aot_eager": "no code generation (aot_eager)",
}
_FOLDED_INTO_CONV = ("add", "sub", "mul", "div", "batch_norm")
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


def _folds_weights(case: Case) -> bool:
    """Freezing folds arithmetic into a convolution's weights, which rounds them anew."""
    convolved = {node.name for node in case.nodes if node.op == "conv"}
    followers = (node for node in case.nodes if convolved.intersection(node.args))
    return o.FREEZING in case.options and any(node.op in _FOLDED_INTO_CONV for node in followers)


class TorchCompile(TorchCompiler):
    name = "torch:compile"
    remedy = "It needs `pip install torch numpy`, and a C++ compiler on PATH."
    runtime_files = (*TorchCompiler.runtime_files, Path(__file__).with_name("packing_runtime.py"))
    keys = {**TorchCompiler.keys, "backend": INDUCTOR, "without": ""}
    families = (*(name for name in Oracle.families if name != "invalid"), "fusion")
    # Whether a packed case draws the same numbers as it does alone is not specified.
    ops = tuple(op for op in TorchCompiler.ops if not DEFINITIONS[op].is_random)
    compile_seconds, pack = 120, 32
    rehearsal = "compiled = packed = uncompiled\n"
    refusals = {
        **TorchCompiler.refusals,
        r"mutation on a view chain .* was an as_strided": _BANNED_WRITE,
        r"being mutated that has internal overlap.* this is banned": (
            "torch.compile bans a write through an unfold whose step is less than its size"
        ),
        r"does not yet handle input mutations on views with different dtypes": (
            "AOTAutograd takes no write to inputs of different dtypes that share memory"
        ),
    }

    def __init__(self, options: Mapping[str, str], python: str) -> None:
        super().__init__(options, python)
        self._is_tiered = "backend" not in options

    @property
    def tiers(self) -> tuple[str | None, ...]:
        return (o.DECOMPOSED, o.FUNCTIONAL, None) if self._is_tiered else (None,)

    @property
    def generates_code(self) -> bool:
        return self.options["backend"] == INDUCTOR

    def _backend_of(self, case: Case) -> str:
        tier = o.tier_in(case.options)
        return _BACKENDS[tier] if tier and self._is_tiered else self.options["backend"]

    def tier_of(self, case: Case) -> str:
        return (self._is_tiered and o.tier_in(case.options)) or self.options["backend"]

    def cheaper(self, case: Case) -> list[Case]:
        tier, others = o.tier_in(case.options), o.without_tier(case.options)
        earlier = o.TIERS[: o.TIERS.index(tier) if tier else None] if self._is_tiered else ()
        return [replace(case, options=(name, *others)) for name in earlier]

    def pack_of(self, case: Case) -> object:
        # One guard that fails recompiles a whole pack, which would hide another that is missing.
        # Inputs that share memory send it down another path, whose errors name no case.
        is_aliased = any(node.memory == ARGUMENT for node in case.nodes)
        is_apart = is_aliased or o.AUTOMATIC_DYNAMIC in case.options
        if is_apart and self._backend_of(case) != INDUCTOR:
            return None
        return case.options, bool(case.gradients), len(case.bindings) > 1, is_aliased

    def blamed(self, error: str) -> int | None:
        found = re.search(r", in program_(\d+)", error)
        return int(found[1]) if found else None

    def admit(self, case: Case, values: Sequence[Values]) -> None:
        super().admit(case, values)
        if case.gradients and not {o.INFERENCE, o.FREEZING}.isdisjoint(case.options):
            raise Unsupported("there are no gradients in inference mode or with freezing")
        # Its own refusal would cost a compile of the whole pack.
        if isinstance(known := values[0], Contents) and self._backend_of(case) != "eager":
            for name in case.writes:
                if _is_behind_as_strided(known.memory.regions[name]):
                    raise Unsupported(_BANNED_WRITE)

    def numerics_for(self, case: Case) -> Numerics:
        numerics = super().numerics_for(case)
        if is_cuda(self.device):  # inductor takes floor, exp and the rest from libdevice, with .ftz
            numerics = flushing(case, self.numerics, FAST_SIGMOID)
        return replace(numerics, folds_weights=True) if _folds_weights(case) else numerics

    @property
    def imports_user_code(self) -> bool:
        return ":" in self.options["backend"]

    @property
    def must_compute_to_start(self) -> bool:
        return self.imports_user_code  # `start_compiler` has tried any other back end

    @property
    def warm_up(self) -> str:
        return f"warm_up({INDUCTOR if self.generates_code else 'aot_eager'!r})"

    def start(self) -> str:
        threads = f", threads={self.threads}" * (self.threads > 1)
        return f"start_compiler({self.device!r}, {self.options['backend']!r}{threads})"

    def stages(self) -> dict[str, Oracle]:
        order = [*_STAGES, self.options["backend"]]
        earlier = order[: order.index(self.options["backend"])]
        return {_STAGES[name]: self.having(backend=name) for name in earlier}

    def census(self, case: Case) -> Oracle | None:
        backend = self._backend_of(case)
        has_parts = backend in (INDUCTOR, _BACKENDS[o.DECOMPOSED])
        return self.having(backend=backend, without=CENSUS) if has_parts else None

    def footprint(self, case: Case, values: Values) -> int:
        # A compiler is free to copy what eager torch returns as a view.
        outputs = sum(size_of(values[name]) for name in case.outputs)
        return max(super().footprint(case, values), outputs)

    def script(self, case: Case, turn: int) -> Script | None:
        return compiler_script.compiled(self, case, turn, self._backend_of(case))

    def translate(self, cases: Sequence[Case], program: Program) -> None:
        backend, without = self._backend_of(cases[0]), self.options["without"]
        write_compiled(cases, program, self.device, backend, self.threads, without)
