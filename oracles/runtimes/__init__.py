"""Source that runs beside a library, in workers and in reproducers. shapefuzz never imports it.

The files in use are joined into one namespace, so they may not import each other. They keep to
Python 3.6 syntax. A library's file defines `start`, which returns facts about the environment or
raises, and `read`, which turns one of its tensors into NumPy.
"""

from pathlib import Path


def source(name: str) -> str:
    return (Path(__file__).parent / f"{name}.py").read_text(encoding="utf-8")
