"""The interpreters that `make environments` builds."""

import re
import shutil

import pytest
from driving import ROOT, execute
from interpreters import APART
from library_table import SPECS, folder_of


@pytest.mark.parametrize("spec", [spec for spec in SPECS if folder_of(spec) in APART])
def test_the_environment_is_recorded(checker, spec):
    assert re.fullmatch(rf"{folder_of(spec)} \d+\.\d+\.\d+\S*", checker.facts["library"])
    assert checker.facts["python"].startswith("3.")
    assert checker.facts["device"]


@pytest.mark.parametrize(
    ("name", "status", "complaint"),
    [("migraphx", 0, "warning: migraphx"), ("dynet", 1, "error: dynet"), ("tvn", 2, "no envir")],
)
def test_only_migraphx_may_fail_to_build(tmp_path, name, status, complaint):
    recipes = shutil.copytree(ROOT / "environments", tmp_path / "environments")
    for recipe in recipes.glob("*.txt"):
        recipe.write_text("# python 0.1\n")
    done = execute([recipes / "build", name], tmp_path)
    assert (done.returncode, complaint in done.stderr) == (status, True), done.stderr
    assert not (tmp_path / ".environments" / name / "built").exists()
