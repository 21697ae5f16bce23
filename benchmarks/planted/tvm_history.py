"""A test repository of 200 commits over real TVM, with TVM's founding fault planted in one.

    python tvm_history.py DIR

makes it, and prints the planted commit. `sh build.sh` in a checkout writes a module `tvm`, which
loads the installed TVM and replaces its lowering of concat. No release of TVM has this fault.
"""

import subprocess
import sys
from pathlib import Path

COMMITS = 200
PLANTED = 137
# Commits are numbered from 1. Some of these lie where any bisection must meet them.
UNBUILDABLE = {*range(1, 4), *range(40, 48), *range(97, 104), *range(148, 156), 168, 184, 196}

_BUILD = """set -e
cat loader.py lowering.py > tvm.py
python3 -c 'compile(open("tvm.py").read(), "tvm.py", "exec")'
"""
_LOADER = """import os
import sys

sys.path[:] = [path for path in sys.path if path != os.path.dirname(__file__)]
del sys.modules["tvm"]
import tvm  # the installed one, which takes this module's place
"""
_LOWERING = """
from tvm import te, tirx, topi

general = topi.concatenate


def concatenate(tensors, axis=0):
{special}    return general(tensors, axis)


topi.concatenate = concatenate
"""
# As in TVM: the kernel copies one run of the output's extent from the axis onward, and is chosen
# when that extent is 1, which says nothing about the axes before it.
_FLAT_COPY = """    first = tensors[0]
    extent = [size.value if isinstance(size, tirx.IntImm) else None for size in first.shape]
    if len(tensors) == 1 and all(extent) and set(extent[int(axis) :]) == {1}:
        origin = [0] * len(extent)

        def flat_copy(inputs, outputs):
            return tirx.BufferStore(outputs[0], tirx.BufferLoad(inputs[0], origin), origin)

        return te.extern([first.shape], [first], flat_copy, dtype=str(first.dtype))
"""


def _files(number):
    lowering = _LOWERING.format(special=_FLAT_COPY * (number >= PLANTED))
    return {
        "build.sh": _BUILD,
        "loader.py": _LOADER,
        "lowering.py": lowering + "def unfinished(\n" * (number in UNBUILDABLE),
        "CHANGES": f"{number}\n",
        ".gitignore": "/tvm.py\n",
    }


def make(folder):
    """Returns the hash of the commit with the planted fault."""

    def git(*arguments, given=None):
        command = ["git", "-C", folder, *arguments]
        return subprocess.check_output(command, input=given, text=True).strip()

    def data(text):
        return f"data {len(text)}\n{text}\n"

    stream = []
    for number in range(1, COMMITS + 1):
        stream += [
            "commit refs/heads/main\n",
            f"committer Test <> {1_650_000_000 + number} +0000\n",
        ]
        stream.append(data(f"Change {number}"))
        stream += [f"M 644 inline {name}\n{data(text)}" for name, text in _files(number).items()]
    Path(folder).mkdir(parents=True)
    git("init", "--quiet", "--initial-branch=main")
    git("fast-import", "--quiet", given="".join(stream))
    git("checkout", "--quiet", "--force", "main")
    return git("rev-parse", f"main~{COMMITS - PLANTED}")


if __name__ == "__main__":
    print(make(sys.argv[1]))
