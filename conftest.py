"""Says which tests are slow, beside those that are marked so. `make test` leaves them out."""

from pathlib import Path

import pytest

ROOT = Path(__file__).parent
# These start a compiler, or the whole command many times over.
SLOW = """
regressions/cases/torch-compile regressions/cases/torch-export regressions/cases/torch-onnx
tests/fuzz/bisection/test_commits.py tests/fuzz/bisection/test_releases.py
tests/fuzz/campaign/test_baseline.py tests/fuzz/campaign/test_broken_nights.py
tests/fuzz/campaign/test_dask.py tests/fuzz/campaign/test_interruption.py
tests/fuzz/campaign/test_nightly.py tests/fuzz/campaign/test_time_limits.py
tests/fuzz/cli/test_bad_input.py tests/fuzz/kernels tests/fuzz/triage/test_identity.py
tests/fuzz/windows/test_model_runs.py tests/test_installing.py tests/test_main_job.py
""".split()
QUICK_ORACLES = ("torch", "onnxruntime")


def _is_slow(item):
    spec = item.callspec.params.get("spec") if hasattr(item, "callspec") else None
    if "checker" in getattr(item, "fixturenames", ()) and spec:
        return spec.partition(",")[0] not in QUICK_ORACLES
    return any(item.path.is_relative_to(ROOT / path) for path in SLOW)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in filter(_is_slow, items):
        item.add_marker(pytest.mark.slow)
