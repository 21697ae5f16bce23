"""The example workflow for a pull request."""

import os
import re
import textwrap

import pytest
from driving import ROOT, execute
from report_samples import tool

WORKFLOW = ROOT / "examples" / "shapefuzz-pull-request.yml"
SCRIPTS = re.findall(r"run: (?:\|\n)?(.+(?:\n {10}.+)*)", WORKFLOW.read_text())


def test_it_passes_actionlint():
    result = execute([tool("actionlint"), WORKFLOW], ROOT)
    assert result.returncode == 0, result.stdout + result.stderr


def test_no_expression_is_pasted_into_a_script():
    assert len(SCRIPTS) == 4 and not any("${{" in script for script in SCRIPTS)


@pytest.mark.parametrize(
    ("description", "wanted"),
    [
        ("", []),
        ("Faster.\r\nTouching: MatMul, aten::tril\r\nThanks", ["--touching=MatMul, aten::tril"]),
        ('Touching: Add"; $(echo more)', ["--touching=Add"]),
    ],
)
def test_the_description_gives_only_names(tmp_path, description, wanted):
    [script] = [script for script in SCRIPTS if "--baseline" in script]
    (command := tmp_path / "shapefuzz" / "bin" / "shapefuzz").parent.mkdir(parents=True)
    command.write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    command.chmod(0o755)
    env = {"DESCRIPTION": description, "SHAPEFUZZ_ORACLE": "torch", "RUNNER_TEMP": str(tmp_path)}
    done = execute(["bash", "-ec", textwrap.dedent(script)], tmp_path, env=os.environ | env)
    words = done.stdout.splitlines()
    assert words[: words.index("--time")] == ["nightly", "--oracle", "torch", *wanted]
