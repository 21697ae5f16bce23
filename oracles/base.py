"""What an oracle is: a translation of cases into programs for one library."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import ClassVar, NamedTuple, Self

from shapefuzz.engine.graph.case import Case, Input
from shapefuzz.engine.numerics.dtypes import ALL, DType
from shapefuzz.engine.numerics.rounding import DEFAULT, Allowance, Numerics
from shapefuzz.engine.values.tensor import Tensor
from shapefuzz.oracles.codegen.program import Program
from shapefuzz.oracles.codegen.script import Script
from shapefuzz.oracles.judging.defects import Defect
from shapefuzz.oracles.judging.footprint import is_abstract
from shapefuzz.oracles.judging.refusals import reason_for

Values = Mapping[str, Tensor]
THREADS = tuple(map(str, range(1, 257)))
SEVERAL_THREADS = 3  # which share most sizes unevenly
OWN_INTERPRETER = (
    "Give that interpreter with --python. In a clone of shapefuzz, `environments/build {0}` "
    "makes one, .environments/{0}/bin/python."
)


class Unsupported(Exception):
    """The library cannot express this case. The message is the reason under which it is counted."""


class Alibi(NamedTuple):
    """A failure is not the oracle's own, for `reason`, if `witness` gives one of the `verdicts`."""

    witness: "Oracle"  # with the same runtime and start
    verdicts: tuple[str, ...]
    reason: str


class Oracle:
    name: ClassVar[str]
    # Source that runs beside the library, in workers and reproducers, and is never imported. The
    # files share one namespace and keep to Python 3.6. Between them they define `start`, which
    # returns facts about the environment or raises, and `describe`, `read` and `release`.
    runtime_files: ClassVar[tuple[Path, ...]]
    remedy: ClassVar[str] = ""  # what `doctor` advises when it cannot run
    # What releases of the library need beside them and do not ask for, by version specifier. Most
    # keep an old release away from a dependency that changed after it was published.
    requirements: ClassVar[tuple[tuple[str, str], ...]] = ()
    keys: ClassVar[Mapping[str, str]] = {}  # the options of its SPEC, with their defaults
    choices: ClassVar[Mapping[str, tuple[str, ...]]] = {}  # for the keys that have a fixed few
    ops: ClassVar[tuple[str, ...]] = ()  # those of its table
    dtypes: ClassVar[tuple[DType, ...]] = ALL
    families: ClassVar[tuple[str, ...]] = (
        "edge",
        "dynamic",
        "huge",
        "grad",
        "invalid",
        "rewrite",
        "model",
        "inplace",
        "large",
    )
    # The patterns of its limits' errors, and the reasons. One on size excuses only a huge case:
    # for a small one, the library has worked a size out wrongly.
    refusals: ClassVar[Mapping[str, str]] = {}
    size_refusals: ClassVar[Mapping[str, str]] = {}
    pass_ops: ClassVar[Mapping[str, str]] = {}  # by pass, the own ops in its patterns, as words
    numerics: ClassVar[Numerics] = DEFAULT
    defects: ClassVar[tuple[Defect, ...]] = ()
    promotion: ClassVar[str | None] = None  # the rule set that it follows; for others it gets casts
    has_writes: ClassVar[bool] = False  # and views; without them it gets the lowered form
    eager: ClassVar[bool] = False  # runs node by node, so every node can be checked for free
    has_meta_tensors: ClassVar[bool] = False  # which have a shape and no data
    isolated: ClassVar[bool] = False  # corrupts memory so often that each case needs a new worker
    compile_seconds: ClassVar[float] = 0  # allowed for each binding, on top of the timeout
    pack: ClassVar[int] = 1  # cases that `translate` can put into one program
    rehearsal: ClassVar[str] = ""  # a last line that makes a program run without being compiled
    file = ""  # that declares it, if it is a user's kernel

    def __init__(self, options: Mapping[str, str], python: str) -> None:
        self.options, self.python = {**self.keys, **options}, python
        self.title = self.label  # in a run, with the interpreter if only that sets it apart

    @property
    def label(self) -> str:
        """The SPEC without its interpreter, which is how findings name the oracle."""
        chosen = [f"{k}={v}" for k, v in self.options.items() if v != self.keys[k]]
        return ",".join([self.name, *chosen])

    @property
    def allowances(self) -> tuple[Allowance, ...]:
        """Those that `with_leeway` applies."""
        return ()

    @property
    def runtime(self) -> list[str]:
        return [path.read_text(encoding="utf-8") for path in self.runtime_files]

    @property
    def warm_up(self) -> str:
        """A statement for the nursery, whose work every worker would otherwise repeat."""
        return ""

    @property
    def tiers(self) -> tuple[str | None, ...]:
        """Those that share its lane, where None is the whole of it. An oracle that has none
        ignores a case's options and later calls.
        """
        return ()

    @property
    def generates_code(self) -> bool:
        return False

    def tier_of(self, case: Case) -> str | None:
        """The name under which the case is counted."""
        return None

    def cheaper(self, case: Case) -> list[Case]:
        """The case at each tier before its own, least first."""
        return []

    def pack_of(self, case: Case) -> object:
        """Cases may share a program if this is equal. None is for one that must run alone."""
        return ()

    def blamed(self, error: str) -> int | None:
        """The place in its pack of the case that an error names."""
        return None

    def threads_for(self, case: Case) -> int:
        """For an oracle with the key `threads`."""
        return int(self.options["threads"] or (SEVERAL_THREADS if case.scouted else 1))

    def start(self) -> str:
        """The call that readies the library in a new worker."""
        return "start()"

    @property
    def must_compute_to_start(self) -> bool:
        """Whether failing every trivial case makes it unavailable, and is not a finding."""
        return True

    @property
    def imports_user_code(self) -> bool:
        """Whether the options name a module to import, which a stored file may not do."""
        return False

    def having(self, **options: str) -> Self:
        return type(self)(self.options | options, self.python)

    def alibis(self) -> list[Alibi]:
        """For a tool that is judged through another library, which may be the one at fault."""
        return []

    def stages(self) -> dict[str, "Oracle"]:
        """The same library with less switched on, least first, under words that follow "With"."""
        return {}

    def passes(self) -> dict[str, "Oracle"]:
        """The same library less one of its optimiser's passes, under the name of that pass."""
        return {}

    def each_without(self, names: Iterable[str]) -> dict[str, "Oracle"]:
        """The `passes` of an oracle that has the key `without`."""
        return {n: self.having(without=f"{self.options['without']}:{n}".lstrip(":")) for n in names}

    def census(self, case: Case) -> "Oracle | None":
        """One whose error lists, after "parts: ", what the key `without` can switch off here."""
        return None

    def own_ops(self, case: Case) -> dict[str, list[str]]:
        """By node, the library's own names for the ops in which it is written."""
        return {node.name: [node.op] for node in case.nodes}

    def adapted(self, case: Case) -> Case:
        """The case that is run and judged in its place. It may raise Unsupported."""
        return case

    def with_leeway(self, result: Tensor) -> Tensor:
        """Wider by what the oracle is allowed beyond its `numerics`."""
        return result

    def lacks(self, case: Case, values: Values) -> str | None:
        """What the case needs that this oracle does not declare."""
        families = ["grad"] * bool(case.gradients) + ["invalid"] * bool(case.invalid)
        missing = [f"the {name} family" for name in families if name not in self.families]
        missing += [f"the op {node.op}" for node in case.nodes if node.op not in self.ops]
        missing += [f"the dtype {x.dtype}" for x in values.values() if x.dtype not in self.dtypes]
        if not self.has_meta_tensors and is_abstract(case, values):
            missing.append("tensors that have a shape and no data")
        return next(iter(missing), None)

    def admit(self, case: Case, values: Sequence[Values]) -> None:
        """Raises Unsupported for values, under any binding, that the library cannot take."""

    def numerics_for(self, case: Case) -> Numerics:
        """Its `numerics`, widened where a documented rewrite of this case rounds otherwise."""
        return self.numerics

    def may_change_values(self, case: Case, values: Values) -> bool:
        """Whether a documented rewrite may take this case outside its enclosures. Its dtypes and
        shapes are still judged, and it must still run.
        """
        return False

    def translate(self, cases: Sequence[Case], program: Program) -> None:
        """Raises Unsupported for what the library cannot say."""
        raise NotImplementedError

    def script(self, case: Case, turn: int) -> Script | None:
        """The case as a person would write it, up to `turn` among its bindings and later calls.
        With none, a bug report has the full reproducer.
        """
        return None

    def uncompiled(self) -> "Oracle | None":
        """For a compiler, the same library op by op. A finding says what that gives."""
        return None

    def fed(self, case: Case) -> list[Input]:
        """The inputs that `run()` yields, to be checked for changes."""
        return [x for x in case.inputs if not x.constant]

    def footprint(self, case: Case, values: Values) -> int:
        """About how many bytes of real memory the case takes."""
        raise NotImplementedError

    def worded(self, error: str) -> str:
        """The error as a finding gives it. Its first line should say what is wrong, not where."""
        return error

    def limitation(self, error: str) -> str | None:
        """The reason, if the error is the library's own word that it does not support the case."""
        return reason_for(error, self.refusals)

    def is_out_of_memory(self, error: str) -> bool:
        return error.startswith("MemoryError")

    def spoils_worker(self, error: str) -> bool:
        return False
