"""The shell that the example workflow runs, and the shell that it tells its reader to run."""

import os
import re
import textwrap

from driving import ROOT, execute

# As the real one does, it refuses to write over a file.
GH = """#!/bin/bash
folder=${@: -1}
mkdir -p "$folder" && set -o noclobber && echo "$3 $5" > "$folder/summary.md"
"""


def test_the_download_works_every_time_in_a_project_that_has_run_before(tmp_path):
    workflow = (ROOT / "examples" / "shapefuzz-nightly.yml").read_text()
    step = textwrap.dedent(workflow.rpartition("run: |\n")[2])
    (tmp_path / ".shapefuzz").mkdir()
    (tmp_path / ".shapefuzz" / "summary.md").write_text("mine\n")
    (tmp_path / "gh").write_text(GH)
    (tmp_path / "gh").chmod(0o755)
    env = {"GITHUB_STEP_SUMMARY": "shown.md", "GITHUB_RUN_ID": "7", "DEVICE": "cpu"}
    env |= {"PATH": f"{tmp_path}:{os.environ['PATH']}", "TMPDIR": str(tmp_path)}
    execute(["bash", "-ec", step], tmp_path, env=env, check=True)
    [download] = re.findall(".*gh run download.*", (tmp_path / "shown.md").read_text())
    for _ in range(2):
        done = execute(["bash", "-c", f'{download} && cat "$night/summary.md"'], tmp_path, env=env)
        assert done.stdout == "7 shapefuzz-cpu\n"
    assert (tmp_path / ".shapefuzz" / "summary.md").read_text() == "mine\n"
