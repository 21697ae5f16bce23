"""A differential fuzzer and regression harness for tensor libraries.

The names in `__all__`, and those of `shapefuzz.oracles.api`, are the whole public API.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from shapefuzz.fuzz.api import Case, CaseError, Checker, Expected, Unavailable, Verdict, cases
    from shapefuzz.oracles.kernels.declaration import kernel

__all__ = ["Case", "CaseError", "Checker", "Expected", "Unavailable", "Verdict", "cases", "kernel"]
__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    # pytest imports this package in every project of an environment, for the plugin.
    if name not in __all__:
        raise AttributeError(f"module 'shapefuzz' has no attribute {name!r}")
    module = "oracles.kernels.declaration" if name == "kernel" else "fuzz.api"
    return getattr(import_module(f"shapefuzz.{module}"), name)
