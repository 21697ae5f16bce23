-- A history as schema 1 wrote it. It must open in every later release, so it never changes.
PRAGMA application_id = 1936221818;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE findings (id TEXT PRIMARY KEY, document TEXT NOT NULL,
    reproducer TEXT NOT NULL);
INSERT INTO "findings" VALUES('onnxruntime-sum-3c9905a4','{"format": 1, "inputs": [{"name": "x0", "dtype": "int64", "shape": [], "values": [-165069792707210338]}], "nodes": [{"name": "y0", "op": "sum", "args": ["x0"]}], "outputs": ["y0"], "finding": {"id": "onnxruntime-sum-3c9905a4", "oracle": "onnxruntime", "kind": "value", "message": "y0 is -165069792707210336, expected -165069792707210338 (1 of 1 elements wrong)", "node": "y0", "seed": "g1-edge-ffd6f824b76c-ffffffffffffdfffffdf05", "differences": [["y0", "-165069792707210338", "-165069792707210336"]], "wrong_at": [0], "remarks": ["With the optimiser off it still fails."], "environment": {"library": "onnxruntime 1.32.0", "build": "fab30a4", "python": "3.11.7", "device": "CPUExecutionProvider", "machine": "x86_64", "cpu": "Intel(R) Xeon(R) Processor @ 2.60GHz", "cpu_features": "avx avx2 avx512_bitalg avx512_vbmi2 avx512_vnni avx512_vpopcntdq avx512bw avx512cd avx512dq avx512f avx512ifma avx512vbmi avx512vl f16c fma sse sse2 sse4_1 sse4_2 ssse3", "shapefuzz": "0.1.0"}}}','"""Exits 0 when the result is right, 1 when it is not, and 125 if it cannot run."""

# onnxruntime: value
# y0 is -165069792707210336, expected -165069792707210338 (1 of 1 elements wrong)
# With the optimiser off it still fails.
# Seen with onnxruntime 1.32.0, CPUExecutionProvider.

import os
import platform
import sys
from typing import Any

OPSET, IR_VERSION = 18, 8
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
try:
    import numpy as np
    import onnx
    import onnxruntime
except Exception as error:
    print("cannot run:", error)
    sys.exit(125)


def model():
    nodes = [
        node("ReduceSum", ["x0"], "y0", keepdims=0),
    ]
    inputs = {"x0": ("int64", [])}
    outputs = {"y0": ("int64", [])}
    constants = {}
    return make_model(nodes, inputs, outputs, constants)


def run():
    session = load(model(), "CPUExecutionProvider", "ORT_ENABLE_ALL")
    x0 = np.array(-165069792707210338, "int64")
    yield [x0], infer(session, {"x0": x0})


def main():
    try:
        print(start(''CPUExecutionProvider''))
    except Exception as error:
        print("cannot run:", error)
        sys.exit(125)
    runs = run()
    inputs, results = next(runs)
    check("y0", results[0], "int64", (), [-165069792707210338])


def node(op: str, inputs: Any, *outputs: str, **attributes: Any) -> Any:
    return onnx.helper.make_node(op, inputs, list(outputs), **attributes)


def make_model(nodes: Any, inputs: Any, outputs: Any, constants: Any) -> Any:
    """`inputs` and `outputs` map names to a dtype and dims, of which None is unknown."""

    def declared(values: Any) -> Any:
        code, declare = onnx.helper.np_dtype_to_tensor_dtype, onnx.helper.make_tensor_value_info
        return [declare(name, code(np.dtype(t)), dims) for name, (t, dims) in values.items()]

    weights = [onnx.numpy_helper.from_array(array, name) for name, array in constants.items()]
    graph = onnx.helper.make_graph(nodes, "case", declared(inputs), declared(outputs), weights)
    opsets = [onnx.helper.make_opsetid("", OPSET)]
    model = onnx.helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
    try:
        onnx.checker.check_model(model, full_check=True)
    except Exception as error:
        raise ValueError(f"onnx''s checker rejects the model: {error}") from None
    return model


def describe(array: Any) -> "tuple[str, tuple[int, ...]]":
    return array.dtype.name, array.shape


def read(array: Any, probes: Any = None, copy_limit: int = 0) -> Any:
    """The elements in row-major order, or those at `probes`."""
    return array.ravel() if probes is None else array.flat[probes]


def start(provider: str) -> "dict[str, Any]":
    available = onnxruntime.get_available_providers()
    if provider not in available:
        raise RuntimeError(f"there is no {provider}, only {'', ''.join(available)}")
    onnxruntime.set_default_logger_severity(4)
    build = getattr(onnxruntime, "get_build_info", str)()  # old releases lack it
    return {
        "library": "onnxruntime " + onnxruntime.__version__,
        "build": build.partition("git-commit-id=")[2].partition(",")[0],
        "python": platform.python_version(),
        "device": provider,
    }


def load(model: Any, provider: str, optimiser: str, without: Any = ()) -> Any:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, optimiser)
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = False  # it rounds a huge tensor up to a power of two
    options.log_severity_level = 4
    data = model.SerializeToString()
    session = onnxruntime.InferenceSession(
        data, options, [provider], enable_fallback=False, disabled_optimizers=set(without)
    )
    if provider not in session.get_providers():
        raise RuntimeError(f"the session fell back from {provider}")
    return session


def infer(session: Any, feed: Any) -> Any:
    """The outputs, after checking the shapes that the session inferred against theirs."""
    results = session.run(None, feed)
    named = {d: n for x in session.get_inputs() for d, n in zip(x.shape, feed[x.name].shape)}
    for output, result in zip(session.get_outputs(), results):
        claims = [named.get(dim) if isinstance(dim, str) else dim for dim in output.shape]
        if any(claim not in (None, size) for claim, size in zip(claims, result.shape)):
            claim = f"{output.name} was inferred as {output.shape}"
            raise AssertionError(f"inferred shape: {claim}, and came out as {list(result.shape)}")
    return results


def report(name: str, expected: Any, actual: Any, right: bool) -> None:
    print(f"{name}\n  expected {expected}\n  actual   {actual}")
    if not right:
        sys.exit(f"FAIL: {name} is wrong")


def check_type(name: str, tensor: Any, dtype: str, shape: Any) -> None:
    if describe(tensor) != (dtype, shape):
        report(f"the type of {name}", (dtype, shape), describe(tensor), False)


def matches(expected: Any, actual: Any) -> bool:
    """`expected` is a number, a (least, greatest, may be NaN) range, or None for anything."""
    if isinstance(expected, tuple):
        return bool(expected[0] <= actual <= expected[1] or (expected[2] and actual != actual))
    return bool(expected in (None, actual) or (expected != expected and actual != actual))


def check(name: str, tensor: Any, dtype: str, shape: Any, expected: Any, at: Any = None) -> None:
    """Compares all elements in row-major order, or those at the indices `at`."""
    check_type(name, tensor, dtype, shape)
    elements = read(tensor, at)
    actual = (elements.view(np.uint8) if dtype == "bool" else elements).tolist()
    wrong = [i for i, pair in enumerate(zip(expected, actual)) if not matches(*pair)]
    if len(actual) > 16 or at:
        shown = (wrong or list(range(len(actual))))[:8]
        name += f" at {[at[i] if at else i for i in shown]}"
        expected, actual = [expected[i] for i in shown], [actual[i] for i in shown]
    report(name, expected, actual, not wrong)


if __name__ == "__main__":
    main()
    print("PASS")
');
CREATE TABLE runs (id INTEGER PRIMARY KEY, command TEXT NOT NULL, started TEXT NOT NULL,
    completed INTEGER NOT NULL DEFAULT 0, options TEXT NOT NULL, record TEXT NOT NULL,
    checkpoint TEXT);
INSERT INTO "runs" VALUES(1,'nightly','2026-12-25T14:50:01+00:00',1,'{"seed": 1, "specs": ["onnxruntime"], "python": null, "families": ["edge"], "ops": ["sum"], "excluded_ops": [], "dtypes": ["int64"], "cases": 40, "seconds": null, "max_ops": 5, "focus": [], "generator": 1}','{"seed": 1, "conditions": {"single_input_concat": "a concat of one operand", "many_inputs": "five or more operands", "repeated": "one value as two operands", "empty": "an operand or result with no elements", "rank_0": "an operand of rank 0", "high_rank": "an operand of rank 5 or more", "broadcast": "operands of different shapes that broadcast", "broadcast_0": "a size of 1 broadcast to 0", "negative_axis": "an axis counted from the end", "vector_tail": "an axis one longer or shorter than a multiple of 8", "nothing_to_do": "a result with the type and elements of its first operand", "vector_matmul": "a matmul operand of rank 1", "transposed": "an input whose axes are in another order in memory", "stepped": "an input with gaps", "offset": "an input that starts inside its memory", "stride_0": "an input that repeats elements by a stride of 0", "constant": "an operand that is baked in", "computed": "an operand that is another node", "tie": "an input with equal elements", "extreme": "an input at the end of its dtype''s range", "nan": "an input with NaN", "infinity": "an input with an infinity", "over_2_31": "an operand or result of more than 2^31 elements", "over_2_32": "an operand or result of more than 2^32 elements", "writes_over_2_32": "a result of more than 2^32 elements that is not a view", "shape_only": "a tensor of 2^40 to 2^63 elements, which has a shape and no data", "range": "a dim that is a range", "wildcard": "a dim that is the wildcard", "gradient": "a node that is differentiated through", "invalid": "a node that breaks a constraint"}, "ops": ["sum"], "command": "nightly", "started": "2026-12-25T14:50:01Z", "seconds": 4.710131585999989, "completed": true, "signal": 0, "problem": "", "is_our_fault": false, "untriaged": [], "host": {"shapefuzz": "0.1.0", "python": "3.11.7", "platform": "Linux-x86_64"}, "environments": {"onnxruntime": {"library": "onnxruntime 1.32.0", "build": "fab30a4", "python": "3.11.7", "device": "CPUExecutionProvider"}}, "interpreters": {}, "left_out": {}, "tally": {"cases": 40, "judged_cases": 40, "nodes": 104, "checked": 120, "undecided": 0, "probed": 0, "families": [["edge", 40]], "verdicts": [[["onnxruntime", "agree"], 24], [["onnxruntime", "value"], 16]], "reasons": [], "coverage": [["vector_tail", 11], ["computed", 24], ["rank_0", 14], ["negative_axis", 12], ["any", 40], ["nothing_to_do", 21], ["tie", 22], ["transposed", 5], ["stepped", 6], ["empty", 1], ["offset", 4], ["constant", 2], ["high_rank", 2], ["stride_0", 1]], "op_coverage": [[["sum", "negative_axis"], 12], [["sum", "tie"], 22], [["sum", "rank_0"], 14], [["sum", "nothing_to_do"], 21], [["sum", "any"], 40], [["sum", "computed"], 24], [["sum", "vector_tail"], 11], [["sum", "transposed"], 5], [["sum", "stepped"], 6], [["sum", "empty"], 1], [["sum", "offset"], 4], [["sum", "constant"], 2], [["sum", "stride_0"], 1], [["sum", "high_rank"], 2]], "allowances": [], "replays": []}}',NULL);
CREATE TABLE seeds (token TEXT PRIMARY KEY, oracle TEXT NOT NULL, document TEXT NOT NULL);
INSERT INTO "seeds" VALUES('g1-edge-ffd6f824b76c-ffffffffffffdfffffdf05','onnxruntime','{"format": 1, "inputs": [{"name": "x0", "dtype": "int64", "shape": [3, 3], "values": [-226, -174, 1558645377838, 5921, 2069948273, 1828562, -8437818374, -165069792707210338, -17196101]}], "nodes": [{"name": "y0", "op": "sum", "args": ["x0"], "keepdims": true}], "outputs": ["y0"]}');
CREATE TABLE sightings (run INTEGER NOT NULL REFERENCES runs, finding TEXT NOT NULL
    REFERENCES findings, outcome TEXT NOT NULL, status TEXT NOT NULL, hits INTEGER NOT NULL,
    PRIMARY KEY (run, finding));
INSERT INTO "sightings" VALUES(1,'onnxruntime-sum-3c9905a4','failed','new',16);
CREATE INDEX sightings_of_a_finding ON sightings (finding, run);
COMMIT;
