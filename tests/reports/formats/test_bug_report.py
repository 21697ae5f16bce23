import re

import pytest
from interpreters import stored

from shapefuzz.regressions.environment import machine
from shapefuzz.reports.formats.bug_report import bug_report
from shapefuzz.reports.model.run import Entry

FULL = "the full reproducer\n"


def report_on(name, **facts):
    return bug_report(Entry(stored(name).finding.amended(**facts), FULL, "new"))


@pytest.mark.parametrize(
    ("name", "heading"),
    [
        ("onnxruntime-DivMulFusion-c652622e", "Wrong values in Div → Mul on `onnxruntime`"),
        ("torch-atan2-21fb0f73", "Wrong values in the gradient of torch.atan2 on `torch`"),
    ],
)
def test_it_has_the_librarys_own_ops_and_a_short_script(name, heading):
    report = report_on(name)
    [script] = re.findall(r"```python\n(.*?)```", report, re.DOTALL)
    assert report.startswith(f"## {heading}\n")
    assert script.count("\n") < 25 and FULL not in report


def test_expected_and_actual_use_the_names_of_the_script():
    report = report_on("torch-batch_norm-strided-weight")
    assert "grad_x0[0, 1] is 76.99961, expected 1.9999881 to 1.999992" in report
    assert "grad_x0[0, 1].item()" in report


def test_it_names_the_version_the_os_and_the_processor():
    facts = {**machine(), "library": "torch 2.13.0", "cpu": "Some Chip"}
    report = report_on("torch-atan2-21fb0f73", environment=facts)
    assert "- Version: `torch 2.13.0`" in report and "- Processor: `Some Chip`" in report
    assert re.search(r"- OS: `.*Linux \d", report)


def test_a_library_with_no_plain_script_gets_the_full_reproducer():
    assert FULL in report_on("torch-atan2-21fb0f73", oracle="mine:LIBRARY")
