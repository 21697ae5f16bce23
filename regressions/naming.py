"""Which files are stored cases. The pytest plugin imports this alone at first."""

from pathlib import Path

SUFFIX = ".case.json"


def is_case_file(path: Path) -> bool:
    """In the default folder any JSON file is a case. Elsewhere its name must say so."""
    in_default_folder = any(p.parts[-2:] == ("regressions", "cases") for p in path.parents)
    return path.name.endswith(SUFFIX) or (in_default_folder and path.suffix == ".json")
