"""Real bugs that plain runs find in two releases of ONNX Runtime, within a budget of CPU time.

    python benchmarks/hunting.py [--seeds N] [--minutes N] [--at-once N] [--out DIR]
                                 [--oracle torch:compile] [--python PATH]

onnxruntime_bugs.toml says which findings are which bug. One that it lacks is listed and not
counted: read it, label it, and give the same --out again, which keeps the runs already made.
Another oracle has its labels in a file such as torch_compile_bugs.toml.
"""

import argparse
import json
import shutil
import statistics
import sys
import tempfile
import tomllib
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from measuring import (
    announcements,
    environment,
    heading,
    row,
    sizes,
    summary_in,
)

RELEASES = ("1.32.0", "1.24.4")


def hunt(oracle, python, seed, budget, folder):
    """For each finding, the CPU time at which it was announced, minimised and confirmed."""
    record = folder / "announced.json"
    if not record.exists():
        if folder.exists():  # what an interrupted run left would make its findings old ones
            shutil.rmtree(folder)
        announced = {}
        words = f"--oracle {oracle} --seed {seed} --python {python}"
        for name, seconds, _ in announcements(words, folder, budget):
            announced.setdefault(name, seconds)
        record.write_text(json.dumps(announced))
    return {name: at for name, at in json.loads(record.read_text()).items() if at <= budget}


def labels_of(name):
    """By bug, the ends of the ids of its findings."""
    file = Path(__file__).with_name(f"{name.replace('-', '_')}_bugs.toml")
    return tomllib.loads(file.read_text()) if file.exists() else {}


def report(release, folders, hunts, bug_of):
    heading(
        f"{release}, seed", "Bugs", "Findings", "CPU s to the first", "Cases", "Ops", "Elements"
    )
    figures = []
    for seed, (folder, announced) in enumerate(zip(folders, hunts), 1):
        real, summary = [name for name in announced if name in bug_of], summary_in(folder)
        first = min((announced[name] for name in real), default=float("inf"))
        figures.append(
            (len({bug_of[name] for name in real}), len(announced), first, summary["cases"])
        )
        row(seed, *"{} {} {:.1f} {:,}".format(*figures[-1]).split(), *sizes(summary))
    medians = map(statistics.median, zip(*figures))
    row("Median", *"{:g} {:g} {:.1f} {:,.0f}".format(*medians).split(), "", "")
    found = {name: folder for folder, announced in zip(folders, hunts) for name in announced}
    print(f"\nIn all, {len({bug_of[name] for name in found if name in bug_of})} bugs.")
    for name in sorted(found.keys() - bug_of.keys()):
        print(f"Not labelled: {found[name] / '.shapefuzz/findings' / name}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--at-once", type=int, default=2, help="runs; each may take 8 GiB")
    parser.add_argument("--out", type=Path)
    parser.add_argument("--oracle", default="onnxruntime")
    parser.add_argument("--python", default=sys.executable, help="that has another oracle")
    options = parser.parse_args()
    name = options.oracle.partition(",")[0].replace(":", "-")
    pythons = {name: Path(options.python).absolute()}
    if name == "onnxruntime":
        pythons = {r: environment(f"onnxruntime-{r}") / "bin/python" for r in RELEASES}
    out = options.out or Path(tempfile.mkdtemp(prefix="hunting-"))
    seeds = range(1, options.seeds + 1)
    folders = {release: [out / f"{release}-{seed}" for seed in seeds] for release in pythons}
    with ProcessPoolExecutor(options.at_once) as pool:
        hunts = {
            release: [
                pool.submit(
                    hunt, options.oracle, pythons[release], seed, 60 * options.minutes, folder
                )
                for seed, folder in zip(seeds, folders[release])
            ]
            for release in pythons
        }
    bug_of = {f"{name}-{end}": bug for bug, ends in labels_of(name).items() for end in ends}
    for release in pythons:
        report(release, folders[release], [future.result() for future in hunts[release]], bug_of)
    print(f"\nThe runs are in {out}.")


if __name__ == "__main__":
    main()
