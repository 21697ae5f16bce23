"""The interpreters that have the libraries, and the findings stored for each."""

import os
import sys

import pytest
from driving import ROOT, shapefuzz, summary
from library_table import folder_of, library_of

from shapefuzz.oracles.spec import oracle_from
from shapefuzz.regressions.finding import read

CASES = ROOT / "regressions" / "cases"
# The libraries that `make environments` gives an interpreter of their own.
APART = sorted(path.stem for path in (ROOT / "environments").glob("*.txt"))


def environment_of(spec):
    return library_of(spec).environment or folder_of(spec)


def interpreter(spec):
    library = environment_of(spec)
    if library not in APART:
        return sys.executable
    environment = ROOT / ".environments" / library
    if not (environment / "built").exists():
        reason = f"{library} is not installed: run `make environments`"
        # A library that is not pinned may stop building through no fault of ours.
        if os.environ.get("SHAPEFUZZ_REQUIRE_ENVIRONMENTS") == "1" and not library_of(spec).release:
            pytest.fail(reason)
        pytest.skip(reason)
    return str(environment / "bin" / "python")


def checker_for(lab, spec):
    return lab.checker(oracle_from(spec, interpreter(spec)))


def require_its_bugs(checker):
    """Skips the test where the library is not the release whose bugs are known."""
    seen_in, found = library_of(checker.oracle.name).release, checker.facts["library"]
    if seen_in not in (None, found):
        pytest.skip(f"the known bugs are those of {seen_in}, and this is {found}")


def stored(name):
    [path] = CASES.rglob(f"{name}.case.json")
    return read(path)


def findings_of_a_run(folder, spec, options):
    words = f"run --oracle {spec} --seed 1 --jobs 1 {options} --python"
    shapefuzz(folder, words, interpreter(spec), status=1)
    ids = (finding["id"] for finding in summary(folder)["findings"])
    return [read(folder / ".shapefuzz" / "findings" / id / "case.json").finding for id in ids]
