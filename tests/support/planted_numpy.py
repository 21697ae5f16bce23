"""Third-party oracles on NumPy with planted faults. They start in a tenth of a second."""

import textwrap

_DECLARATION = """from pathlib import Path
from shapefuzz.oracles.api import Library

NUMPY = Library(runtime=Path(__file__).with_name("{name}_runtime.py"), dtypes={dtypes})
"""
_RUNTIME = """import os, random, signal, string, tempfile, time, uuid
import numpy as np

def _kept():
    "A list that lives as long as the worker."
    return _kept.__dict__.setdefault("items", [])

def start():
{start}
    return {{"library": "numpy " + np.__version__}}

def from_numpy(array):
{from_numpy}
    return array

def to_numpy(tensor):
    return tensor
"""
_OPS = {
    "add": ("a, b", "np.add(a, b)"),
    "sub": ("a, b", "np.subtract(a, b)"),
    "neg": ("a", "np.negative(a)"),
    "abs": ("a", "np.abs(a)"),
    "matmul": ("a, b", "np.matmul(a, b)"),
    "concat": ("*xs, axis", "np.concatenate(xs, axis)"),
}

USUAL_OPS = "add", "sub", "neg", "abs", "matmul"
SLEEPS = "time.sleep(3600)"
SPINS = "while True: pass"
LEAKS = "_kept().append(np.ones(20_000_000, 'uint8'))"


def plant(folder, name="planted", *, ops=USUAL_OPS, dtypes=("int32",), **faults):
    """Writes an oracle and gives its SPEC, for a command run in `folder`.

    Each of `faults` is source that runs first in an op, in `start` or in `from_numpy`.
    """

    def fault(function):
        return textwrap.indent(textwrap.dedent(faults.get(function, "pass")), "    ")

    runtime = _RUNTIME.format(start=fault("start"), from_numpy=fault("from_numpy"))
    for op in ops:
        operands, result = _OPS[op]
        runtime += f"\ndef op_{op}({operands}):\n{fault(op)}\n    return {result}\n"
    (folder / f"{name}_runtime.py").write_text(runtime)
    (folder / f"{name}.py").write_text(_DECLARATION.format(name=name, dtypes=list(dtypes)))
    return f"{name}:NUMPY"
