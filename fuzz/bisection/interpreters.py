"""The Python interpreters of this machine."""

import os
import re
import sys
from pathlib import Path

OLDEST = 6  # the worker is written in Python 3.6


def _installed() -> dict[int, Path]:
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    # pyenv's own folders come before PATH, where its shims stand whether or not they can run.
    folders = [*sorted(pyenv.glob("versions/3.*/bin")), *map(Path, os.get_exec_path())]
    found = {sys.version_info.minor: Path(sys.executable)}
    for path in (path for folder in folders for path in folder.glob("python3.*")):
        named = re.fullmatch(r"python3\.(\d+)", path.name)
        if named and int(named[1]) >= OLDEST and os.access(path, os.X_OK):
            found.setdefault(int(named[1]), path)
    return found


def nearest_first(version: str) -> dict[int, Path]:
    """One for each minor version, from the nearest to `version`, such as 3.11.7, outwards."""
    named = re.match(r"3\.(\d{1,3})", version)
    aim = int(named[1]) if named else sys.version_info.minor
    return dict(sorted(_installed().items(), key=lambda item: (abs(item[0] - aim), item[0])))
