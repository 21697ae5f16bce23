"""The facts about a library and its machine that a finding records."""

import platform

from shapefuzz import __version__
from shapefuzz.oracles.checker import Checker


def environment(checker: Checker) -> dict[str, str]:
    return checker.facts | {"machine": platform.machine(), "shapefuzz": __version__}
