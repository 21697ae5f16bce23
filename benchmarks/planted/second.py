"""What the two catalogues of second bugs have in common."""

from collections.abc import Callable
from typing import NamedTuple


class SecondBug(NamedTuple):
    planted: Callable  # gives a context in which the library has it
    kind: str  # the verdict that it should get
    ops: tuple[str, ...]  # shapefuzz's names, to which its night is narrowed
    families: tuple[str, ...]
    max_ops: int
    cases: int
