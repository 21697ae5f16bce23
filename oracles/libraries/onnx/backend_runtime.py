"""Runs models through ONNX's back-end interface, or on its reference evaluator."""

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from shapefuzz.oracles.libraries.onnx.modules_runtime import facts_about, imported


def start(module: str) -> "dict[str, Any]":
    if module != "onnx.reference" and not hasattr(imported(module), "prepare"):
        raise RuntimeError(f"{module} has no `prepare`, so it is not an ONNX back end")
    warnings.simplefilter("ignore")
    return facts_about(module)


def load(model: Any, module: str) -> Any:
    """A function from the feed to the outputs."""
    if module == "onnx.reference":
        evaluator = imported(module).ReferenceEvaluator(model)
        return lambda feed: evaluator.run(None, feed)
    prepared = imported(module).prepare(model)

    def session(feed: Any) -> Any:
        results = prepared.run(list(feed.values()))
        if len(results) != len(model.graph.output):
            raise ValueError(f"it gave {len(results)} outputs for {len(model.graph.output)}")
        return results

    return session


def infer(session: Any, feed: Any) -> Any:
    return [np.asarray(y) for y in session(feed)]
