"""Puts a model through an optimiser, checks what comes out, and runs that."""

import importlib.metadata
import warnings
from typing import TYPE_CHECKING, Any

import onnx
import onnx.reference

if TYPE_CHECKING:
    from shapefuzz.oracles.libraries.onnxruntime.runtime import load, start


def start_optimiser(package: str) -> "dict[str, Any]":
    facts = start("CPUExecutionProvider")
    version = importlib.metadata.version(package)
    return dict(facts, library=f"{package} {version}", build="", runtime=facts["library"])


def on_runtime(model: Any, threads: int = 1) -> Any:
    session = load(model, "CPUExecutionProvider", "ORT_DISABLE_ALL", threads=threads)
    return lambda feed: session.run(None, feed)


def on_reference(model: Any, threads: int = 1) -> Any:
    evaluator = onnx.reference.ReferenceEvaluator(model)
    return lambda feed: evaluator.run(None, feed)


def declared(values: Any) -> Any:
    """By name, each one's type and dims, of which a size is a number."""
    types = {x.name: x.type.tensor_type for x in values}
    return {
        name: (t.elem_type, [d.dim_value if d.HasField("dim_value") else "?" for d in t.shape.dim])
        for name, t in types.items()
    }


def check_interface(before: Any, after: Any, drops_inputs: bool) -> None:
    old, new = declared(before.input), declared(after.input)
    weights = {x.name for x in after.initializer}
    kept = [name for name in old if name in new or not drops_inputs]
    if [name for name in new if name not in weights] != kept:
        raise ValueError(f"the optimiser changed the model's inputs\n{list(old)} to {list(new)}")
    for name in set(new) & set(old):
        if new[name] != old[name]:
            raise ValueError(f"the optimiser changed an input's type\n{old[name]} to {new[name]}")
    old, new = [[x.name for x in graph.output] for graph in (before, after)]
    if old != new:
        raise ValueError(f"the optimiser changed the model's outputs\n{old} to {new}")


def optimised(
    model: Any, optimise: Any, runner: Any, drops_inputs: bool = False, threads: int = 1
) -> Any:
    """A function from the feed to the outputs of the optimised model."""
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        result = optimise(copy)
    after = copy if result is None else result
    if not isinstance(after, onnx.ModelProto):
        raise TypeError(f"a pass returns a ModelProto or None, not a {type(after).__name__}")
    check_interface(model.graph, after.graph, drops_inputs)
    try:
        onnx.checker.check_model(after, full_check=True)
    except Exception as error:
        raise ValueError(f"the optimised model is invalid: {error}") from None
    run, inputs, outputs = runner(after, threads), declared(after.graph.input), after.graph.output

    def session(feed: Any) -> Any:
        results = run({name: x for name, x in feed.items() if name in inputs})
        for (name, (_, dims)), y in zip(declared(outputs).items(), results):
            if any(claim not in ("?", size) for claim, size in zip(dims, y.shape)):
                claim = f"{name} was declared as {dims}"
                raise AssertionError(f"inferred shape: {claim}, and came out as {list(y.shape)}")
        return results

    return session


def infer(session: Any, feed: Any) -> Any:
    return session(feed)
