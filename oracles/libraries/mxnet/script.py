"""The plain script of MXNet."""

from shapefuzz.engine.graph.case import Case, gradient_name
from shapefuzz.engine.graph.infer import infer
from shapefuzz.engine.graph.transform import bound, plain_names
from shapefuzz.engine.numerics.dtypes import BOOL
from shapefuzz.oracles.base import Oracle
from shapefuzz.oracles.codegen.numpy_arrays import plain_array
from shapefuzz.oracles.codegen.script import Script, functions_in
from shapefuzz.oracles.libraries.mxnet.ops import TABLE


def script(oracle: Oracle, case: Case, turn: int) -> Script:
    case = bound(case, case.bindings[turn])
    names, types, wanted = plain_names(case), infer(case), case.gradients
    lines = []
    for x in case.inputs:
        array = plain_array(x, {}) + ".reshape(1)" * (not x.shape)
        dtype = "uint8" if x.dtype is BOOL else x.dtype
        lines.append(f'{names[x.name]} = nd.array({array}, dtype="{dtype}")')
    steps = list(map(str, TABLE.statements(case, names)))
    variables = {name: (names[name], name) for name in case.names}
    if wanted:
        lines += [f"{names[name]}.attach_grad()" for name in wanted.wrt]
        lines += ["with autograd.record():", *(f"    {step}" for step in steps)]
        lines.append(f"{names[wanted.of]}.backward({names.get(wanted.cotangent or '', '')})")
        variables |= {gradient_name(name): (f"{names[name]}.grad", name) for name in wanted.wrt}
    else:
        lines += steps
    # MXNet holds a scalar with the shape (1,).
    values = {
        name: f"{variable}.asnumpy()" + ".squeeze()" * (not types[like].shape)
        for name, (variable, like) in variables.items()
    }
    return Script(lines, values, functions_in(steps))
