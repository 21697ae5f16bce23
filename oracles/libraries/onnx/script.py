"""How a bug report's script puts a model through an optimiser, or hands it to a back end."""

from keyword import iskeyword

from shapefuzz.oracles.libraries.onnxruntime.script import UNOPTIMISED
from shapefuzz.oracles.onnx.consumer import OnnxConsumer
from shapefuzz.oracles.onnx.script import PlainSession, TextWriter, through_runtime

_NAMES = "[x.name for x in after.graph.{0}] == [x.name for x in model.graph.{0}]"
_INTERFACE = {
    "changed the model's inputs": _NAMES.format("input"),
    "changed the model's outputs": _NAMES.format("output"),
    "changed an input's type": "all(x in model.graph.input for x in after.graph.input)",
}
_DECLARED = (
    '[d.dim_value if d.HasField("dim_value") else None\n'
    "    for d in after.graph.output[{}].type.tensor_type.shape.dim]"
)


def _can_be_imported(name: str) -> bool:
    return all(x.isidentifier() and not iskeyword(x) for x in name.replace(":", ".", 1).split("."))


def optimiser(
    oracle: OnnxConsumer, writer: TextWriter, call: str, drops_inputs: bool
) -> PlainSession:
    module, _, function = oracle.options.get("function", "").partition(":")
    if call and not oracle.options["without"]:
        lines = [f"after = {call.format('copy.deepcopy(model)')}"]
    elif _can_be_imported(f"{module}:{function}"):  # a pass may work in place
        lines = [f"import {module}", "after = copy.deepcopy(model)"]
        lines.append(f"after = {module}.{function}(after) or after")
    else:
        return through_runtime(oracle.session(writer))
    lines += ["onnx.checker.check_model(after, full_check=True)", *UNOPTIMISED]
    lines.append("session = onnxruntime.InferenceSession(after.SerializeToString(), options)")
    feed = "{x.name: feed[x.name] for x in session.get_inputs()}" if drops_inputs else "feed"
    return PlainSession(lines, f"session.run(None, {feed})", _DECLARED, _INTERFACE)


def backend(oracle: OnnxConsumer, writer: TextWriter) -> PlainSession:
    module = oracle.options["module"]
    if not oracle.imports_user_code:
        evaluator = "onnx.reference.ReferenceEvaluator(model)"
        lines, run = ["import onnx.reference", f"session = {evaluator}"], "session.run(None, feed)"
    elif ":" not in module and _can_be_imported(module):
        lines = [f"import {module}", f"session = {module}.prepare(model)"]
        run = "session.run(list(feed.values()))"
    else:
        return through_runtime(oracle.session(writer))
    return PlainSession(lines, f"map(np.asarray, {run})")
