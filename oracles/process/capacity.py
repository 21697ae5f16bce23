"""The memory and cores that this process may use, which a container's cgroups may limit."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

PROCESS = Path("/proc/self")


def _groups(controller: str) -> Iterator[Path]:
    """The folders of this process's cgroups, v1 and v2, and of those above, whose limits bind."""
    try:
        memberships, mounts = ((PROCESS / name).read_text() for name in ("cgroup", "mountinfo"))
    except FileNotFoundError:  # a kernel without cgroups
        return
    rows = (line.split(":", 2) for line in memberships.splitlines())
    paths = {name: Path(path) for _, names, path in rows for name in names.split(",")}
    for line in mounts.splitlines():
        words = line.split()
        (root, top), (kind, *_, options) = words[3:5], words[words.index("-") + 1 :]
        is_v1 = kind == "cgroup" and controller in options.split(",")
        if path := paths.get("") if kind == "cgroup2" else paths.get(controller) if is_v1 else None:
            # A container is often given just its own part of the hierarchy.
            below = path.relative_to(root) if path.is_relative_to(root) else Path()
            yield from (top / folder for folder in (below, *below.parents))


def _numbers(group: Path, *files: str) -> list[int]:
    """Empty where there is no limit, which v2 spells `max` and v1 spells -1."""
    with suppress(OSError, ValueError):
        numbers = [int(word) for name in files for word in (group / name).read_text().split()]
        return numbers if min(numbers) > 0 else []
    return []


def usable_memory() -> int:
    files = "memory.max", "memory.high", "memory.limit_in_bytes"
    limits = [n for group in _groups("memory") for name in files for n in _numbers(group, name)]
    return min([psutil.virtual_memory().total, *limits])


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0))
    for group in _groups("cpu"):
        v1 = _numbers(group, "cpu.cfs_quota_us", "cpu.cfs_period_us")
        if share := v1 or _numbers(group, "cpu.max"):
            cores = min(cores, math.ceil(share[0] / share[1]))
    return cores
