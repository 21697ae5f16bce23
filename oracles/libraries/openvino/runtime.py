"""Compiles ONNX models for OpenVINO's CPU device, and runs them."""

import platform
import sys
from typing import Any

# Importing openvino imports its converter, which reports that to Intel. It does without both.
sys.modules["openvino.tools.ovc"] = sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import onnx  # noqa: E402
import openvino  # noqa: E402

# On processors that have them, it otherwise computes float32 in a 16-bit type.
FULL_PRECISION = {"INFERENCE_PRECISION_HINT": "f32", "EXECUTION_MODE_HINT": "ACCURACY"}
CORES: "list[Any]" = []


def start() -> "dict[str, Any]":
    CORES.append(openvino.Core())
    version, _, build = openvino.__version__.partition("-")
    return {
        "library": "openvino " + version,
        "build": build,
        "onnx": onnx.__version__,
        "python": platform.python_version(),
        "device": "CPU ({})".format(CORES[0].get_property("CPU", "FULL_DEVICE_NAME").strip()),
    }


def load(model: Any, threads: int = 1) -> Any:
    settings = dict(FULL_PRECISION, INFERENCE_NUM_THREADS=threads, ENABLE_CPU_PINNING=False)
    compiled = CORES[0].compile_model(
        CORES[0].read_model(model.SerializeToString()), "CPU", settings
    )
    return compiled, compiled.create_infer_request()


def infer(session: Any, feed: Any) -> Any:
    """The outputs, after checking the shapes that it inferred against theirs."""
    compiled, request = session
    used = {name for x in compiled.inputs for name in x.names}  # it drops the others
    given = request.infer({name: x for name, x in feed.items() if name in used}, share_inputs=False)
    results = [given[i] for i in range(len(compiled.outputs))]
    for output, result in zip(compiled.outputs, results):
        if not output.partial_shape.compatible(openvino.PartialShape(list(result.shape))):
            claim = f"{output.any_name} was inferred as {output.partial_shape}"
            raise AssertionError(f"inferred shape: {claim}, and came out as {list(result.shape)}")
    return results
