"""Imports the file that declares a kernel, in a job, a worker or a reproducer."""

import importlib.util
import os
import sys
from pathlib import Path
from typing import Any


def module_at(file: str) -> Any:
    """Its neighbours, its package and the working directory can be imported from it."""
    path = Path(file).resolve()
    for module in list(sys.modules.values()):
        if getattr(module, "__dict__", {}).get("__file__") == str(path):
            return module
    root, name = path.parent, path.stem
    while (root / "__init__.py").exists():
        root, name = root.parent, f"{root.name}.{name}"
    sys.path[:] = [str(root), *sys.path, os.getcwd()]
    if root != path.parent:
        return importlib.import_module(name)
    while name in sys.modules:
        name += "_"
    spec: Any = importlib.util.spec_from_file_location(name, path)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module
