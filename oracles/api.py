"""All that a third party imports to add an oracle. docs/writing-an-oracle.md is the guide."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike

__all__ = ["Allowance", "Library"]


@dataclass(frozen=True, kw_only=True)
class Allowance:
    """Lets the results of `ops` in `dtypes` be off by `ulp` ULP plus `absolute`."""

    ops: Sequence[str]
    dtypes: Sequence[str]
    ulp: float
    absolute: float = 0.0
    reason: str


@dataclass(frozen=True, kw_only=True)
class Library:
    """A library that runs one op at a time."""

    runtime: str | PathLike[str]  # the file of its `start`, `from_numpy`, `to_numpy` and `op_NAME`s
    dtypes: Sequence[str]
    allowances: Sequence[Allowance] = ()
    limitations: Mapping[str, str] = field(default_factory=dict)  # an error's pattern: the reason
