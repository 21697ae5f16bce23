"""Prints the sizes of NNSmith's graphs at five nodes as JSON. It runs in NNSmith's interpreter."""

import json
import statistics

from nnsmith.backends import BackendFactory
from nnsmith.graph_gen import model_gen
from nnsmith.materialize import Model
from nnsmith.narrow_spec import auto_opset

GRAPHS = 300

factory = BackendFactory.init("torchjit", target="cpu", optmax=True)
opset = auto_opset(Model.init("torch", backend_target="cpu"), factory, vulops=False)
graphs = [
    # The last two are the defaults of its configuration.
    model_gen(
        opset, "symbolic-cinit", 5, seed, timeout_ms=10_000, max_elem_per_tensor=2**16
    ).make_concrete()
    for seed in range(GRAPHS)
]
tensors = [x.nelement() for graph in graphs for x in graph.vars.values()]
outputs = [graph.vars[name].nelement() for graph in graphs for name in graph.leaf_var()]
sizes = {
    "ops": statistics.mean(graph.n_compute_inst() for graph in graphs),
    "checked": sum(outputs) / GRAPHS,
    "tensors": [statistics.median(tensors), statistics.mean(tensors), max(tensors)],
}
print(json.dumps(sizes))
