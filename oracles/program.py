"""The Python text that an oracle makes of a case. A worker runs it, and so does repro.py.

The text defines `run()`, which yields `(inputs, results)` once for each binding of each case.
Nothing that a user wrote reaches it except as a number.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from shapefuzz.engine.dims import Shape
from shapefuzz.engine.dtypes import BOOL, DType


class Program:
    def __init__(self, *, standalone: bool) -> None:
        self.standalone = standalone  # data is written out as literals, not sent as bytes
        self.data: list[bytes] = []
        self._lines: list[str] = []
        self._nodes: dict[int, str] = {}

    def add(self, line: str = "", node: str | None = None) -> None:
        self._lines.append(line)
        if node is not None:
            self._nodes[len(self._lines)] = node

    def attach(self, dtype: DType, values: Sequence[Any]) -> str:
        """An expression for the bytes of `values`. Compiling as many literals would cost more."""
        self.data.append(dtype.pack(values))
        return f"DATA[{len(self.data) - 1}]"

    def node_at(self, line: int | None) -> str | None:
        return self._nodes.get(line or 0)

    @property
    def text(self) -> str:
        return "\n".join(self._lines) + "\n"


class Operand:
    """A variable of the program, with the type that the engine inferred for it."""

    __slots__ = ("dtype", "name", "shape")

    def __init__(self, name: str, dtype: DType, shape: Shape) -> None:
        self.name, self.dtype, self.shape = name, dtype, shape

    def __str__(self) -> str:
        return self.name

    @property
    def rank(self) -> int:
        return len(self.shape)


def literal(dtype: DType, value: Any) -> str:
    value = dtype.store(value)
    return repr(bool(value) if dtype is BOOL else dtype.shortest(value))


def nested(items: Sequence[str], shape: Sequence[int]) -> str:
    """`items` as a nested list. No size in `shape` may be 0."""
    for size in reversed(shape):
        items = [f"[{listed(items[i : i + size])}]" for i in range(0, len(items), size)]
    return items[0]


def listed(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))
