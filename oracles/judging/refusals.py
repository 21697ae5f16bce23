"""Recognises the errors in which a library says that it does not support something."""

import re
from collections.abc import Mapping


def reason_for(error: str, refusals: Mapping[str, str]) -> str | None:
    """The reason under the first pattern found in `error`, with that pattern's groups put in."""
    for pattern, reason in refusals.items():
        if found := re.search(pattern, error, re.DOTALL):
            return reason.format(*found.groups())
    return None


def not_implemented(error: str) -> str | None:
    """The reason that a NotImplementedError gives, if `error` is one."""
    if not error.startswith("NotImplementedError"):
        return None
    return error.partition(": ")[2].partition("\n")[0][:100] or "not implemented"
