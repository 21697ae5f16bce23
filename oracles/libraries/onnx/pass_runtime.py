"""Readies a user's function from a model to a model."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from shapefuzz.oracles.libraries.onnx.modules_runtime import facts_about, imported
    from shapefuzz.oracles.libraries.onnxruntime.runtime import start


def start_pass(function: str) -> "dict[str, Any]":
    if ":" not in function or not callable(imported(function)):
        raise RuntimeError("it needs function=MODULE:NAME, a function that takes a model")
    return dict(facts_about(function), runtime=start("CPUExecutionProvider")["library"])
