"""Exports torch programs to ONNX, and runs the models."""

import logging
import warnings
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
import onnx
import onnx.reference
import onnxruntime
import onnxscript
import torch
import torch.onnx._internal.exporter._registration

if TYPE_CHECKING:
    from shapefuzz.oracles.libraries.onnxruntime.runtime import load
    from shapefuzz.oracles.libraries.torch.runtime import start


def start_exporter(threads: int = 1) -> "dict[str, Any]":
    onnxruntime.set_default_logger_severity(4)
    beside = {module.__name__: module.__version__ for module in (onnx, onnxscript, onnxruntime)}
    return dict(start("cpu", threads), **beside)


def warm_up() -> None:
    """The first export imports for seconds, and each spends most of its time on the same table."""
    registry = torch.onnx._internal.exporter._registration.ONNXRegistry
    registry.from_torchlib = staticmethod(lru_cache(None)(registry.from_torchlib))
    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)
    torch.set_num_threads(1)
    to_onnx(lambda x: [x + 1], [torch.zeros(2)], [{}], None, True)


def to_onnx(function: Any, example: Any, dims: Any, opset: Any, optimise: bool) -> Any:
    module = type("Model", (torch.nn.Module,), {"forward": lambda self, inputs: function(*inputs)})
    try:
        model = torch.onnx.export(
            module().eval(),
            (example,),
            dynamic_shapes=(dims,),
            dynamo=True,
            opset_version=opset,
            optimize=optimise,
            verbose=False,
        ).model_proto
    except torch.onnx.OnnxExporterError as error:
        cause: Any = error
        while cause.__cause__:  # its own message is the same page of advice for every fault
            cause = cause.__cause__
        raise RuntimeError(f"{type(cause).__name__}: {cause}") from None
    try:
        onnx.checker.check_model(model, full_check=True)
    except Exception as error:
        raise ValueError(f"the exported model is invalid: {error}") from None
    return model


def through_onnx(runner: str, opset: Any = None, optimise: bool = True) -> Any:
    """What stands for `exported` in a program."""

    def export(function: Any, example: Any, dims: Any) -> Any:
        model = to_onnx(function, example, dims, opset, optimise)
        if runner == "reference":
            session = onnx.reference.ReferenceEvaluator(model)
        else:
            session = load(model, "CPUExecutionProvider", "ORT_DISABLE_ALL")

        def call(*inputs: Any) -> Any:
            feed = {x.name: t.contiguous().numpy() for x, t in zip(model.graph.input, inputs)}
            return [torch.from_numpy(np.array(y)) for y in session.run(None, feed)]

        return call

    return export
