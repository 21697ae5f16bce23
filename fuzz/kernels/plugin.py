"""The pytest plugin that makes a test of each kernel in a test module.

pytest loads this for every project in the environment, so it imports the rest only on finding one.
"""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("shapefuzz")
    for name, default, text in ("calls", 200, "of each kernel"), ("seed", 0, "of a kernel's calls"):
        group.addoption(f"--shapefuzz-{name}", type=int, default=default, metavar="N", help=text)


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makeitem(
    collector: pytest.Collector, name: str, obj: object
) -> pytest.Item | None:
    is_ours = type(obj).__module__ == "shapefuzz.oracles.kernels.declaration"
    if is_ours and type(obj).__name__ == "Kernel":
        from shapefuzz.fuzz.kernels.item import KernelItem

        return KernelItem.from_parent(collector, name=name)
    return None
