"""The facts about a library and its machine that a finding records, and how two records differ."""

import platform
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from shapefuzz import __version__
from shapefuzz.oracles.judging.checker import Checker

# The features by which libraries choose a kernel, on x86-64 and on Arm.
_VECTOR_FEATURE = re.compile(r"(s?sse|avx|amx|fma|f16c|asimd|sve|sme(?!p)|fphp|bf16|i8mm).*")


def cpu(cpuinfo: str) -> dict[str, str]:
    """The model and the vector features in the text of /proc/cpuinfo. Arm names no model."""
    fields = dict(re.findall(r"^(model name|flags|Features)\s*: (.*)$", cpuinfo, re.MULTILINE))
    features = (fields.get("flags") or fields.get("Features", "")).split()
    facts = {
        "cpu": fields.get("model name", ""),
        "cpu_features": " ".join(sorted(filter(_VECTOR_FEATURE.fullmatch, features))),
    }
    return {key: value for key, value in facts.items() if value}


@cache
def system() -> str:
    parts = [f"{platform.system()} {platform.release()}", " ".join(platform.libc_ver()).strip()]
    with suppress(OSError):  # a bare container has no os-release
        parts.insert(0, platform.freedesktop_os_release()["PRETTY_NAME"])
    return ", ".join(filter(None, parts))


def machine() -> dict[str, str]:
    processor = cpu(Path("/proc/cpuinfo").read_text(errors="replace"))
    return {"os": system(), "machine": platform.machine(), **processor, "shapefuzz": __version__}


def environment(checker: Checker) -> dict[str, str]:
    return checker.facts | machine()


def differences(then: Mapping[str, str], now: Mapping[str, str]) -> Iterator[str]:
    """A line for each recorded fact that has changed."""
    for key, old in then.items():
        new = now.get(key, "")
        if key == "cpu_features":
            had, has = set(old.split()), set(new.split())
            changes = {"no longer": sorted(had - has), "now also": sorted(has - had)}
            if parts := [f"{how} {' '.join(names)}" for how, names in changes.items() if names]:
                yield f"{key}: {'; '.join(parts)}"
        elif new != old:
            yield f"{key}: was {old}, is {new or 'unknown'}"
