"""The pytest plugin, which makes a test of each stored case.

pytest loads this for every project in the environment, so it imports the rest only on finding one.
"""

from pathlib import Path

import pytest

from shapefuzz.regressions.naming import is_case_file


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("shapefuzz")
    for name, metavar, text in (
        ("python", "PATH", "the interpreter that has the library under test"),
        ("oracle", "SPEC", "run every case on this oracle, not on the one that it names"),
        ("memory", "SIZE", "the memory budget for huge cases, such as 12GiB"),
        ("timeout", "TIME", "the time allowed for a small case, such as 10s"),
    ):
        group.addoption(f"--shapefuzz-{name}", metavar=metavar, help=text)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if is_case_file(file_path):
        from shapefuzz.regressions.items import CaseFile

        return CaseFile.from_parent(parent, path=file_path)
    return None
