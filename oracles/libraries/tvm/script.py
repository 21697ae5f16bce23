"""How a bug report's script compiles and runs a model with TVM."""

import ast

from shapefuzz.engine.graph.infer import infer
from shapefuzz.engine.numerics.dtypes import INT64
from shapefuzz.oracles.onnx.consumer import OnnxConsumer
from shapefuzz.oracles.onnx.script import PlainSession, TextWriter


def _loading(call: str) -> list[str]:
    """What a `call` of the runtime's `load` does."""
    load = ast.parse(call, mode="eval").body
    assert isinstance(load, ast.Call)
    given = {keyword.arg: ast.literal_eval(keyword.value) for keyword in load.keywords}
    if "without" in given:
        return [f"main = {call.replace('model()', 'model')}"]
    lines = ['module, target = from_onnx(model), tvm.target.Target("llvm")']
    for end, side in enumerate(("lower", "upper") if given else ()):
        bounds = {name: ends[end] for name, ends in given["ranges"].items()}
        lines.append(f'module["main"] = module["main"].with_attr("tir_var_{side}_bound", {bounds})')
    return [
        *lines,
        "built = tvm.compile(module, target, relax_pipeline=relax.get_default_pipeline(target))",
        'main = relax.VirtualMachine(built, tvm.cpu())["main"]',
    ]


def session(oracle: OnnxConsumer, writer: TextWriter) -> PlainSession:
    lines, call = _loading(oracle.session(writer)), "main(*map(tvm.runtime.tensor, feed.values()))"
    types, outputs = infer(writer.case), writer.case.outputs
    results = call if outputs[1:] else f"[{call}]"
    if any(types[name].dtype is INT64 for name in outputs):  # Relax may return a shape as such
        either = 'y.numpy() if isinstance(y, tvm.runtime.Tensor) else np.array(y, "int64")'
        return PlainSession(lines, f"[{either}\n    for y in {results}]")
    return PlainSession(
        lines, f"[y.numpy() for y in {call}]" if outputs[1:] else f"[{call}.numpy()]"
    )
