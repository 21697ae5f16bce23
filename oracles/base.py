"""What an oracle is: a translation of cases into programs for one library."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from shapefuzz.engine.case import Case, Input
from shapefuzz.engine.dtypes import ALL, DType
from shapefuzz.engine.numerics import DEFAULT, Numerics
from shapefuzz.engine.ops import documented_ops
from shapefuzz.engine.tensor import Tensor
from shapefuzz.oracles import runtimes
from shapefuzz.oracles.program import Program

Values = Mapping[str, Tensor]


class Unsupported(Exception):
    """The library cannot express this case. The message is the reason under which it is counted."""


class Oracle:
    name: ClassVar[str]
    runtime_files: ClassVar[tuple[str, ...]]
    keys: ClassVar[Mapping[str, str]] = {}  # the options of its SPEC, with their defaults
    ops: ClassVar[tuple[str, ...]] = tuple(documented_ops())
    dtypes: ClassVar[tuple[DType, ...]] = ALL
    families: ClassVar[tuple[str, ...]] = ("edge", "dynamic", "huge", "grad", "invalid")
    numerics: ClassVar[Numerics] = DEFAULT
    eager: ClassVar[bool] = False  # runs node by node, so every node can be checked for free
    warm_up_seconds: ClassVar[float] = 2  # what the first case in a process may take on top
    batch: ClassVar[int] = 200  # cases that a job takes at a time

    def __init__(self, options: Mapping[str, str], python: str) -> None:
        self.options, self.python = {**self.keys, **options}, python
        self.title = self.label  # in a run, with the interpreter if only that sets it apart

    @property
    def label(self) -> str:
        """The SPEC without its interpreter, which is how findings name the oracle."""
        chosen = [f"{k}={v}" for k, v in self.options.items() if v != self.keys[k]]
        return ",".join([self.name, *chosen])

    @property
    def runtime(self) -> list[str]:
        return [runtimes.source(name) for name in self.runtime_files]

    def start(self) -> str:
        """The call that readies the library in a new worker."""
        return "start()"

    def admit(self, case: Case, values: Sequence[Values]) -> None:
        """Raises Unsupported for a case that cannot be translated. `values` has one per binding."""

    def translate(self, cases: Sequence[Case], program: Program) -> None:
        raise NotImplementedError

    def fed(self, case: Case) -> list[Input]:
        """The inputs that `run()` yields, to be checked for changes."""
        return [x for x in case.inputs if not x.constant]

    def footprint(self, case: Case, values: Values) -> int:
        """About how many bytes of real memory the case takes."""
        raise NotImplementedError

    def limitation(self, error: str) -> str | None:
        """The reason, if the error is the library's own word that it does not support the case."""
        return None

    def is_out_of_memory(self, error: str) -> bool:
        return error.startswith("MemoryError")

    def spoils_worker(self, error: str) -> bool:
        return False
