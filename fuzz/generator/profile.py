"""The ops, dtypes and limits within which cases are generated."""

from dataclasses import dataclass

from shapefuzz.engine.dtypes import ALL, DType
from shapefuzz.engine.ops import documented_ops

MOST_OPS = 255


@dataclass(frozen=True)
class Profile:
    ops: tuple[str, ...] = tuple(documented_ops())
    dtypes: tuple[DType, ...] = ALL
    max_ops: int = 5
