"""The plain script of torch's ONNX exporter."""

from dataclasses import replace

from shapefuzz.engine.graph.case import Case
from shapefuzz.oracles.codegen.program import listed
from shapefuzz.oracles.codegen.script import Script
from shapefuzz.oracles.libraries.onnxruntime.script import UNOPTIMISED
from shapefuzz.oracles.libraries.torch.compiler_script import PlainCompilerWriter
from shapefuzz.oracles.libraries.torch.eager import Torch


def script(oracle: Torch, case: Case, turn: int) -> Script:
    writer, options = PlainCompilerWriter(case, oracle.device), oracle.options
    lines, arguments, later = writer.for_export(oracle, turn)
    arguments += ", dynamo=True" + f", opset_version={options['opset']}" * bool(options["opset"])
    arguments += ", optimize=False" * (options["optimiser"] == "off")
    arrays = (
        f"x.name: t.contiguous().numpy() for x, t in zip(model.graph.input, [{writer.arguments}])"
    )
    lines += [
        f"model = torch.onnx.export(Model().eval(), {arguments}).model_proto",
        "onnx.checker.check_model(model, full_check=True)",
        *UNOPTIMISED,
        "session = onnxruntime.InferenceSession(model.SerializeToString(), options)",
        *later,
        f"[{listed(writer.received)}] = session.run(None, {{{arrays}}})",
    ]
    return replace(writer.script(lines, writer.result, oracle.threads), dtype=Script.dtype)
