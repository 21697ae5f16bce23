"""How soon a plain run on TVM finds its founding fault, which is planted, since no release has it.

    python benchmarks/founding.py [--seeds N] [--minutes N]

It needs `environments/build tvm`. A run ends when the fault is announced, or at its CPU budget.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

from measuring import ENVIRONMENTS, announcements, heading, row, summary_in
from planted import tvm_history

from shapefuzz.regressions.finding import read


def is_the_fault(folder, name):
    finding = read(folder / ".shapefuzz" / "findings" / name / "case.json").finding
    lone = [node for node in finding.case.nodes if node.op == "concat" and len(node.args) == 1]
    return finding.facts.symptom.kind == "value" and bool(lone)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--minutes", type=float, default=10)
    options = parser.parse_args()
    out = Path(tempfile.mkdtemp(prefix="founding-"))
    tvm_history.make(out / "tvm")
    subprocess.run(["sh", "build.sh"], cwd=out / "tvm", check=True)
    python = out / "python"
    python.write_text(f'#!/bin/sh\nPYTHONPATH={out}/tvm exec {ENVIRONMENTS}/tvm/bin/python "$@"\n')
    python.chmod(0o755)
    heading("Seed", "CPU s to the fault", "Cases", "Findings")
    for seed in range(1, options.seeds + 1):
        folder, found = out / str(seed), "not found"
        words = f"--oracle tvm --python {python} --seed {seed} --memory 2GiB"
        for name, seconds, stop in announcements(words, folder, 60 * options.minutes):
            if found == "not found" and is_the_fault(folder, name):
                found = f"{seconds:.0f}"
                stop()
        summary = summary_in(folder)
        row(seed, found, f"{summary['cases']:,}", len(summary["findings"]))
    print(f"\nThe runs are in {out}.")


if __name__ == "__main__":
    main()
