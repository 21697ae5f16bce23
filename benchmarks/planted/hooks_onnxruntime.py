"""Replaces kernels and passes of ONNX Runtime, by wrapping its InferenceSession.

The real session always runs first, so the library's own errors and crashes stay as they are. So do
its results, unless the fault changes something.
"""

import os
from contextlib import contextmanager, nullcontext
from functools import cached_property
from typing import NamedTuple

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it is read on import

import numpy as np
import onnx
import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import Fail

from planted.plants import crash, fire

RealSession = onnxruntime.InferenceSession
PROVIDER = "CPUExecutionProvider"


class Step(NamedTuple):
    """One node, with the arrays that it gets. An operand that is left out is None."""

    model: onnx.ModelProto
    node: onnx.NodeProto
    inputs: list

    @property
    def attributes(self):
        values = {a.name: onnx.helper.get_attribute_value(a) for a in self.node.attribute}
        return {k: v.decode() if isinstance(v, bytes) else v for k, v in values.items()}

    def run(self, **changed):
        """What the real kernel gives, with these attributes changed."""
        node = onnx.NodeProto()
        node.CopyFrom(self.node)
        del node.attribute[:]
        node.attribute.extend(a for a in self.node.attribute if a.name not in changed)
        node.attribute.extend(onnx.helper.make_attribute(*item) for item in changed.items())
        # They are copied because some kernels write to an operand.
        feed = {name: x.copy() for name, x in zip(node.input, self.inputs) if name}
        code, declare = onnx.helper.np_dtype_to_tensor_dtype, onnx.helper.make_tensor_value_info
        inputs = [declare(name, code(x.dtype), x.shape) for name, x in feed.items()]
        outputs = [onnx.ValueInfoProto(name=name) for name in node.output]
        model = onnx.helper.make_model(
            onnx.helper.make_graph([node], "step", inputs, outputs),
            opset_imports=self.model.opset_import,
            ir_version=self.model.ir_version,
        )
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        return RealSession(model.SerializeToString(), options, [PROVIDER]).run(None, feed)


def _are_same(xs, ys):
    return all(np.array_equal(x, y, equal_nan=True) for x, y in zip(xs, ys))


def in_kernel(op_type, replacement):
    """A fault in which nodes of a type give `replacement(step, outputs)`, unless that is None.

    The model is run again a node at a time, so that no optimiser can fold or fuse the fault away,
    and so that the fault can depend on shapes and values.
    """

    def fault(model, feed, results):
        if all(node.op_type != op_type for node in model.graph.node):
            return results
        values = {x.name: onnx.numpy_helper.to_array(x) for x in model.graph.initializer} | feed
        has_fired = False
        for node in model.graph.node:
            step = Step(model, node, [values.get(name) for name in node.input])
            try:
                outputs = step.run()
            except Exception:
                if has_fired:
                    raise
                return results  # the node runs only as the optimiser leaves it
            wrong = replacement(step, outputs) if node.op_type == op_type else None
            if wrong is not None and not _are_same(wrong, outputs):
                fire()
                has_fired, outputs = True, wrong
            values.update(zip(node.output, outputs))
        return [values[y.name] for y in model.graph.output] if has_fired else results

    return fault


def _without_names(graph):
    """A hash of each node and constant. Some passes number their names through the process."""
    known = {}
    for constant in graph.initializer:
        array = onnx.numpy_helper.to_array(constant)
        known[constant.name] = hash((array.dtype.name, array.shape, array.tobytes()))
    parts = list(known.values())
    for node in graph.node:
        attributes = frozenset(attribute.SerializeToString() for attribute in node.attribute)
        operands = tuple(known.get(name, name) for name in node.input)
        parts.append(hash((node.domain, node.op_type, attributes, operands)))
        known |= {name: (parts[-1], place) for place, name in enumerate(node.output) if name}
    return sorted(parts)


def _optimised(data, options, disabled):
    """What the optimiser leaves of a model, or None if it fails."""
    with open(os.memfd_create("optimised"), "rb") as file:
        options.optimized_model_filepath = f"/proc/self/fd/{file.fileno()}"
        try:
            RealSession(data, options, [PROVIDER], disabled_optimizers=disabled)
        except Exception:
            return None
        finally:
            options.optimized_model_filepath = ""
        graph = onnx.load_from_string(file.read()).graph
    return _without_names(graph)


def changes_graph(passes, data, options, disabled):
    """`passes` is a name, or several that are joined by colons and switched off together."""
    names = set(passes.split(":"))
    if options.graph_optimization_level.name == "ORT_DISABLE_ALL" or names <= disabled:
        return False
    if "TransposeOptimizer" in names:  # it runs again later, under another name
        names.add(f"TransposeOptimizer_{PROVIDER}")
    return _optimised(data, options, disabled) != _optimised(data, options, disabled | names)


@contextmanager
def replacing(fault, passes=None):
    """Sessions give `fault(model, feed, results)`: all of them, or those that `passes` changed."""

    class Session(RealSession):
        def __init__(self, data, options=None, *args, **kwargs):
            super().__init__(data, options, *args, **kwargs)
            self.data, self.options = data, options or onnxruntime.SessionOptions()
            self.disabled = set(kwargs.get("disabled_optimizers") or ())

        @cached_property
        def is_faulty(self):
            return not passes or changes_graph(passes, self.data, self.options, self.disabled)

        def run(self, names, feed):
            assert names is None, "a fault gives every output"
            results = super().run(None, feed)
            if not self.is_faulty:
                return results
            return fault(onnx.load_from_string(self.data), feed, results)

    onnxruntime.InferenceSession = Session
    try:
        yield
    finally:
        onnxruntime.InferenceSession = RealSession


def unchanged():
    return nullcontext()


def kernel_failure(op_type, message):
    """The text of an error, as ONNX Runtime words that of a kernel."""
    place = f"while running {op_type} node. Name:''"
    return f"Non-zero status code returned {place} Status Message: {message}"


def _spoiled(y):
    if y.size:
        fire()
    return np.asarray(~y if y.dtype == bool else y * 2 + 1, y.dtype)


def broken(target, way):
    """`target` is an op type, whose nodes misbehave, or a pass, whose whole models do."""
    is_op = onnx.defs.has(target)

    def misbehave(outputs):
        if way == "crash":
            crash()
        if way == "error":
            fire()
            # Nothing in the error of a pass names it, so only switching it off can.
            text = kernel_failure(target, "planted failure") if is_op else "planted failure"
            raise Fail(f"[ONNXRuntimeError] : 1 : FAIL : {text}")
        return [_spoiled(y) for y in outputs]

    if is_op:
        return replacing(in_kernel(target, lambda step, outputs: misbehave(outputs)))
    return replacing(lambda model, feed, results: misbehave(results), passes=target)
