"""Plants a fault in one op or pass of real torch or ONNX Runtime, and notes when it fires.

    python plants.py LIBRARY PLANT MARK SCRIPT [ARG]...

runs SCRIPT with the fault in place, and makes the file MARK once the fault has changed an outcome.
PLANT is `WAY:TARGET`, as in `crash:MaxPool` or `values:aten.tril`, or the name of a second bug.
`interpreter` wraps that line as an executable for `--python`, so shapefuzz is told nothing.
"""

import ctypes
import importlib
import runpy
import shlex
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
LIBRARIES = ("torch", "onnxruntime")
WAYS = ("values", "error", "crash")
UNCHANGED = "unchanged"

mark = None


def fire():
    if mark:
        Path(mark).touch()


def crash():
    fire()
    ctypes.string_at(0)


def second_bugs(library):
    return importlib.import_module(f"planted.second_{library}").BUGS


def planted(library, name):
    """A context in which the library has the named fault."""
    hooks = importlib.import_module(f"planted.hooks_{library}")
    if name == UNCHANGED:
        return hooks.unchanged()
    way, _, target = name.partition(":")
    return hooks.broken(target, way) if target else second_bugs(library)[name].planted()


def interpreter(library, name, mark, folder):
    """Writes an executable that acts as Python with the named fault in its library."""
    path = Path(folder) / "python"
    command = shlex.join([sys.executable, str(HERE / "plants.py"), library, name, str(mark)])
    path.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    path.chmod(0o755)
    return path


if __name__ == "__main__":
    sys.path[0] = str(HERE.parent)
    plants = importlib.import_module("planted.plants")  # the copy that the hooks import
    chosen_library, chosen_name, plants.mark, *sys.argv = sys.argv[1:]
    with plants.planted(chosen_library, chosen_name):
        runpy.run_path(sys.argv[0], run_name="__main__")
