"""The memory of each process over a long plain run on torch, and that run's verdicts.

    python benchmarks/endurance.py [MINUTES]

Memory is resident anonymous pages, read once a second. A huge case takes gigabytes for a moment, so
each sixth of the run is given by its median.
"""

import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import psutil
from measuring import SHAPEFUZZ, heading, row, sizes, summary_in

PARTS = 6
ROLES = ("Parent", "Job", "Nursery", "Worker")  # each starts the next


def anonymous_mib(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return sum(map(int, re.findall(r"RssAnon:\s*(\d+)", status))) / 1024


def by_role(parent):
    """The largest process of each generation. The others are small helpers."""
    generation = parent.children()  # the first process only supervises
    for role in ROLES:
        yield role, max(map(anonymous_mib, generation), default=0)
        generation = [child for process in generation for child in process.children()]


def main(minutes=30):
    words = f"run --oracle torch --seed 101 --jobs 1 --time {minutes}m".split()
    samples, start = defaultdict(list), time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        with subprocess.Popen([*SHAPEFUZZ, *words], cwd=folder, stdout=subprocess.DEVNULL) as run:
            while run.poll() is None:
                part = int((time.monotonic() - start) / (60 * minutes) * PARTS)
                with suppress(psutil.NoSuchProcess, OSError):
                    for role, size in by_role(psutil.Process(run.pid)):
                        samples[part, role].append(size)
                time.sleep(1)
        summary = summary_in(folder)
    heading("Up to minute", *(f"{role}, MiB" for role in ROLES))
    for part in range(PARTS):
        medians = (f"{statistics.median(samples[part, role]):.0f}" for role in ROLES)
        row(f"{minutes * (part + 1) / PARTS:g}", *medians)
    undecided = summary["elements"]["undecided"] / summary["elements"]["checked"]
    print(f"\n{summary['cases']:,} cases, of {' ops and '.join(sizes(summary))} checked elements")
    print(f"{summary['verdicts']}, {undecided:.2%} undecided")
    print(f"{summary['coverage']['over_2_32']:,} with a tensor of over 2^32 elements")
    for finding in summary["findings"]:
        print(f"{finding['id']} (seed {finding['seed']}): {finding['message']}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
