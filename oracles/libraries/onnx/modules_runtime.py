"""Imports a user's module, from the working directory too."""

import importlib
import os
import platform
import sys
from typing import Any

import onnx


def imported(name: str) -> Any:
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    module, _, attribute = name.partition(":")
    found = importlib.import_module(module)
    return getattr(found, attribute) if attribute else found


def facts_about(name: str) -> "dict[str, Any]":
    imported(name)
    package = name.partition(":")[0].partition(".")[0]
    version = getattr(imported(package), "__version__", "")
    return {
        "library": f"{package} {version}".strip(),
        "onnx": onnx.__version__,
        "python": platform.python_version(),
        "device": "cpu",
    }
