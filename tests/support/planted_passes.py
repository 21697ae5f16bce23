"""Passes and a back end with planted faults."""

import onnx
from onnx.reference import ReferenceEvaluator


def harmless(model):
    return model


def swaps_operands(model):
    for node in model.graph.node:
        node.input.reverse()


def writes_an_unknown_attribute(model):
    model.graph.node[0].attribute.append(onnx.helper.make_attribute("planted", 1))


def pins_a_dim(model):
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 2


def renames_the_output(model):
    model.graph.output[0].name = model.graph.node[-1].output[0] = "planted"


def drops_unused_inputs(model):
    del model.graph.input[1]


def raises(model):
    raise KeyError("planted")


def prepare(model):
    if model.graph.node[0].op_type == "Exp":
        raise NotImplementedError("no Exp")
    swaps_operands(model)
    names, evaluator = [x.name for x in model.graph.input], ReferenceEvaluator(model)
    return type("Rep", (), {"run": lambda inputs: evaluator.run(None, dict(zip(names, inputs)))})
