"""ONNX Runtime."""

import re
from collections.abc import Sequence
from typing import Any

from shapefuzz.engine.case import Case
from shapefuzz.engine.dtypes import ALL, BFLOAT16, FLOAT16, FLOAT32, FLOAT64
from shapefuzz.engine.numerics import FULL, Allowance, Numerics
from shapefuzz.engine.ops import documented_ops
from shapefuzz.oracles import runtimes
from shapefuzz.oracles.base import Oracle, Unsupported, Values
from shapefuzz.oracles.footprint import size_of
from shapefuzz.oracles.onnx_program import OnnxWriter
from shapefuzz.oracles.program import Program, listed
from shapefuzz.oracles.trial import Trial

_LEVELS = {
    "off": "ORT_DISABLE_ALL",
    "basic": "ORT_ENABLE_BASIC",
    "extended": "ORT_ENABLE_EXTENDED",
    "all": "ORT_ENABLE_ALL",
}
# Those that can match the documented ops. A release ignores a name that it does not have. Passes
# that mostly clear the way for others come last, so that the one that rewrites wrongly is named.
_PASSES = """ExpandElimination FuseReluClip DivMulFusion NoopElimination NotWhereFusion Pad_Fusion
    GemmSumFusion GemmTransposeFusion GemmActivationFusion MatMulAddFusion MatMulScaleFusion
    MatmulTransposeFusion MatMulActivationFusion ReshapeFusion GatherToSliceFusion
    GatherSliceToSplitFusion SliceConcatToSpaceToDepthFusion BiasGeluFusion BiasSoftmaxFusion
    FastGeluFusion QuickGeluFusion SwiGluFusion GeluFusionL1 GeluFusionL2 LayerNormFusionL1
    LayerNormFusionL2 SimplifiedLayerNormFusion NchwcTransformer PreShapeNodeElimination
    UnsqueezeElimination EliminateSlice CastChainElimination TransposeOptimizer CastElimination
    CommonSubexpressionElimination ConstantSharing EliminateIdentity ConstantFolding"""
_RATIONAL = "a rational approximation, whose numerator can underflow"
_ABSOLUTE = "an approximation whose error is absolute"
_ALLOWANCES = (
    *(Allowance(("tanh",), (t,), 10, 256 * t.tiny, _RATIONAL) for t in FULL),
    Allowance(("sigmoid",), (FLOAT32,), 4, 2.4e-7, _ABSOLUTE),
    Allowance(("sigmoid",), (FLOAT16,), 1, 2.4e-7, _ABSOLUTE),
    Allowance(("sigmoid", "sin", "cos"), (FLOAT64,), 4, 1e-15, _ABSOLUTE),
)
_LIMITATIONS = {
    r"Could not find an implementation for (\w+)": "there is no {} kernel for the dtype",
    r"\(op_type:(\w+)[^)]*\): \w+ typestr: \w+, has unsupported": "ONNX has no {} for the dtype",
    r"onnx's checker rejects the model: .*?op_type:(\w+)": "onnx's checker rejects this {}",
    r"(\w+) data type is not supported with (\w+)": "there is no {1} kernel for the dtype",
    r"NOT_IMPLEMENTED.*running (\w+) node": "the {} kernel says that it is not implemented",
}


class OnnxRuntime(Oracle):
    name = "onnxruntime"
    runtime_files = ("arrays", "for_onnx", "for_onnxruntime")
    keys = {"provider": "CPUExecutionProvider", "optimiser": "all", "without": ""}
    choices = {"optimiser": tuple(_LEVELS)}
    ops = tuple(op for op in documented_ops() if op != "random_bernoulli")
    dtypes = tuple(dtype for dtype in ALL if dtype is not BFLOAT16)  # NumPy cannot feed it
    families = ("edge", "dynamic", "huge")
    numerics = Numerics(orders_nan=False, averages_nothing=False, overrides=_ALLOWANCES)

    def start(self) -> str:
        return f"start({self.options['provider']!r})"

    def stages(self) -> dict[str, Oracle]:
        lower = list(_LEVELS)[: list(_LEVELS).index(self.options["optimiser"])]
        words = ("the optimiser off", "basic optimisation", "extended optimisation")
        return {setting: self.having(optimiser=level) for setting, level in zip(words, lower)}

    def passes(self) -> dict[str, Oracle]:
        others = self.options["without"]
        names = () if self.options["optimiser"] == "off" else _PASSES.split()
        return {name: self.having(without=f"{others}:{name}".lstrip(":")) for name in names}

    def admit(self, case: Case, values: Sequence[Values]) -> None:
        for node in case.nodes:
            shapes = [known[node.name].shape for known in values]
            if node.op == "sort" and any(shape[node.attrs["axis"]] == 0 for shape in shapes):
                raise Unsupported("TopK takes a positive k")
        if any(x.constant and size_of(values[0][x.name]) >= 2**30 for x in case.inputs):
            raise Unsupported("a model holds under 2 GiB of constants")

    def translate(self, cases: Sequence[Case], program: Program) -> None:
        [case] = cases
        writer = OnnxWriter(case, program)
        writer.define()
        provider, level = self.options["provider"], _LEVELS[self.options["optimiser"]]
        program.add("def run():")
        without = self.options["without"] and f", without={self.options['without'].split(':')}"
        program.add(f'    session = load(model(), "{provider}", "{level}"{without})')
        for binding in case.bindings:
            arrays = writer.make_inputs(binding)
            feed = listed(f'"{name}": {name}' for name in arrays)
            program.add(f"    yield [{listed(arrays)}], infer(session, {{{feed}}})")

    def footprint(self, case: Case, values: Values) -> int:
        # There are no views, and an input that is not dense, or is an output, is copied.
        copied = [x.name for x in case.inputs if x.layout.broadcast or x.name in case.outputs]
        return sum(size_of(values[name]) for name in copied + [node.name for node in case.nodes])

    def limitation(self, error: str) -> str | None:
        for pattern, reason in _LIMITATIONS.items():
            if found := re.search(pattern, error, re.DOTALL):
                return reason.format(*found.groups())
        return None

    def is_out_of_memory(self, error: str) -> bool:
        return super().is_out_of_memory(error) or bool(
            re.search("bad_alloc|Failed to allocate", error)
        )


def serialised(case: Case) -> bytes:
    """The case's ONNX model. Raises ValueError if onnx's checker rejects it."""
    oracle, program = OnnxRuntime({}, ""), Program(standalone=False)
    OnnxWriter(Trial(oracle, case).case, program).define()
    scope: dict[str, Any] = {"DATA": program.data}
    exec("\n".join([runtimes.source("arrays"), runtimes.source("for_onnx"), program.text]), scope)
    return bytes(scope["model"]().SerializeToString())
