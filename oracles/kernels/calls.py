"""The case that stands for one call of a kernel: its inputs, and then its reference's ops."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

from shapefuzz.engine.errors import CaseError
from shapefuzz.engine.graph.case import DENSE, Case, Fill, Gradients, Input
from shapefuzz.engine.graph.gradient import influenced
from shapefuzz.engine.graph.infer import infer
from shapefuzz.engine.ops.tracer import Tracer
from shapefuzz.oracles.base import Unsupported
from shapefuzz.oracles.kernels.declaration import Bound, Declaration, Kernel
from shapefuzz.oracles.scout.plan import LARGEST_SCREENED

LARGEST_UNSCOUTED = 600  # as the product of all dims, which is about the work of a call


def arguments_of(case: Case) -> list[Input]:
    cotangent = case.gradients and case.gradients.cotangent
    return [x for x in case.inputs if not x.constant and x.name != cotangent]


def _accepted(declared: Declaration, arguments: Sequence[Input]) -> Bound:
    if len(arguments) != len(declared.parameters):
        raise Unsupported(f"the kernel takes {len(declared.parameters)} input(s)")
    shared = {x.dtype for x, p in zip(arguments, declared.parameters) if not p.dtype}
    if len(shared) > 1 or not shared.issubset(declared.dtypes):
        raise Unsupported("the kernel does not declare this dtype")
    for x, parameter in zip(arguments, declared.parameters):
        if parameter.dtype not in (None, x.dtype):
            raise Unsupported(f"the kernel takes {parameter.name} as {parameter.dtype}")
        if parameter.contiguous and x.layout != DENSE:
            raise Unsupported(f"the kernel takes {parameter.name} only if it is contiguous")
        if limits := parameter.values:
            values = (*x.fill.values, *(value for _, value in x.fill.markers))
            if not all(limits[0] <= value <= limits[1] for value in values):
                raise Unsupported(f"the kernel does not take these values for {parameter.name}")
    if (sizes := declared.sizes_in([x.sizes({}) for x in arguments])) is None:
        raise Unsupported("the kernel does not declare these shapes")
    return sizes


def _graph(kernel: Kernel, arguments: Sequence[Input], sizes: Bound) -> Case:
    """Tracing runs the reference. So a huge call is traced with its longest dim made short, twice,
    to see that the ops do not depend on that.
    """
    from shapefuzz.oracles.kernels.reference import traced  # torch is slow to import

    def at(sizes: Bound) -> Case:
        pairs = zip(arguments, kernel.declaration.parameters)
        return traced(kernel, tuple((x.dtype, parameter.shape(sizes)) for x, parameter in pairs))

    if max(prod(x.sizes({})) for x in arguments) <= LARGEST_SCREENED:
        return at(sizes)
    dim = max(sizes, key=lambda dim: max(sizes[dim], default=0), default="")
    if not dim:
        raise CaseError("its fixed sizes are too large to trace")
    step, longest = kernel.declaration.dims[dim].step, max(sizes[dim])
    one, other = (
        {**sizes, dim: tuple(k * step if n == longest else n for n in sizes[dim])} for k in (2, 3)
    )
    if max(prod(p.shape(other)) for p in kernel.declaration.parameters) > LARGEST_SCREENED:
        raise CaseError("its inputs are too large to trace")
    if at(one) != at(other):
        raise CaseError(f"its ops depend on {dim}, which is too large to trace")
    return at(one)


def call_of(kernel: Kernel, arguments: Sequence[Input], cotangent: Fill | None = None) -> Case:
    """With a `cotangent`, it asks for the gradients of the first float result. Raises Unsupported
    for what the kernel does not accept, and CaseError for what the reference does not.
    """
    sizes = _accepted(kernel.declaration, arguments)
    named = [replace(x, name=p.name) for x, p in zip(arguments, kernel.declaration.parameters)]
    graph = _graph(kernel, named, sizes)
    case = replace(graph, inputs=(*named, *graph.inputs))
    if cotangent is not None:
        return _with_gradients(case, cotangent)
    largest = max(prod(x.sizes({})) for x in named)
    work = max(largest, prod(size for own in sizes.values() for size in own))
    return replace(case, scouted=work > LARGEST_UNSCOUTED and largest <= LARGEST_SCREENED)


def _with_gradients(case: Case, cotangent: Fill) -> Case:
    types = infer(case)
    of = next((name for name in case.outputs if types[name].dtype.is_float), "")
    floats = (x.name for x in arguments_of(case) if x.dtype.is_float)
    if not (wrt := tuple(name for name in floats if of in influenced(case, types, [name]))):
        raise CaseError("no float result is computed from a float input, so it has no gradient")
    dtype, shape = types[of]
    fill = Fill(tuple(map(dtype.store, cotangent.values)), seed=cotangent.seed)
    name = "cotangent" if "cotangent" not in types else Tracer(types).fresh_name()
    inputs = (*case.inputs, Input(name, dtype, shape, fill))
    return replace(case, inputs=inputs, gradients=Gradients(of, wrt, name))


def cotangent_of(case: Case) -> Fill | None:
    if not case.gradients:
        return None
    given = (x.fill for x in case.inputs if x.name == case.gradients.cotangent and x.fill.values)
    return next(given, Fill((1.0,)))
