"""What a campaign on torch.compile needs and a reproducer does not: packs, warmth and blame."""

import gc
import re
import sys
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any
from unittest import mock

import torch

if TYPE_CHECKING:
    from shapefuzz.oracles.libraries.torch.compiler_runtime import compiled


def warm_up(backend: str) -> None:
    """Runs in the nursery, so that no worker repeats the probes and imports of a first compile."""
    sys.unraisablehook = lambda _: None  # Dynamo's cleanup of an ended program would fill the log
    if torch.cuda.device_count():  # Dynamo would open the GPU, which a fork cannot then use
        return
    with suppress(Exception):  # a worker meets the same error, and reports it
        compiled(lambda x: x + 1, backend)(torch.zeros(2))
        # With no GPU, a CUDA build traces with a stand-in device. Autograd would start a thread for
        # that, and then refuse to work in any fork.
        x = torch.ones(2, 17, requires_grad=not torch.backends.cuda.is_built())
        packed(compiled(lambda x: (x.repeat(1, 2) + 1).sum(0), backend, dynamic=True))(x)
    gc.collect()
    gc.freeze()


def build_together(kernels: Any) -> Any:
    """One library for all the kernels, since the C++ compiler takes a second to read the headers.

    -O1 changes no arithmetic, and a failure counts only once inductor's own build has shown it.
    """
    from torch._inductor.codecache import CppPythonBindingsCodeCache

    parts, cases = [], []
    for number, (types, source) in enumerate(kernels):
        parts.append(re.sub(r"\bvoid\s+kernel\(", f"void kernel{number}(", source))
        arguments = ", ".join(f"({kind}) words[{i}]" for i, kind in enumerate(types))
        cases.append(f"case {number}: kernel{number}({arguments}); break;")
    entry = 'extern "C" void kernel(int64_t number, const int64_t* words)'
    parts.append("{} {{ switch (number) {{ {} }} }}".format(entry, "\n".join(cases)))
    return CppPythonBindingsCodeCache.load_pybinding(
        ["int64_t", "const int64_t*"], "\n".join(parts), extra_flags=("-O1", "-g0")
    )


def packed(function: Any) -> Any:
    """Calls `function` with inductor's C++ kernels put aside until the first of them must run."""
    from torch._inductor.async_compile import AsyncCompile

    own, waiting, built = AsyncCompile.cpp_pybinding, {}, {}  # type: ignore[var-annotated]

    def launch(key: Any, width: Any, *arguments: Any) -> None:
        if key not in built:
            # The compile's own options have lapsed by now, and this one chooses g++'s flags.
            with torch._inductor.config.patch({"cpp.simdlen": width}):
                library = build_together(waiting)
            built.update({each: partial(library, i) for i, each in enumerate(waiting)})
            waiting.clear()
        words = [x.data_ptr() if isinstance(x, torch.Tensor) else x for x in arguments]
        built[key](torch.tensor(words, dtype=torch.int64))

    def put_aside(self: Any, types: Any, source: str) -> Any:
        if not all(kind.endswith(("*", "int64_t")) for kind in types):
            return own(self, types, source)
        waiting[tuple(types), source] = None
        return partial(launch, (tuple(types), source), torch._inductor.config.cpp.simdlen)

    def call(*arguments: Any, **keywords: Any) -> Any:
        with mock.patch.object(AsyncCompile, "cpp_pybinding", put_aside):
            return function(*arguments, **keywords)

    return call


def each_gradient(targets: Any, sources: Any, seeds: Any) -> Any:
    """One that is lost comes back with a wrong type, which fails its own case and not the pack."""
    live = [pair for pair in zip(targets, seeds) if pair[0].requires_grad]
    found = torch.autograd.grad(
        [y for y, _ in live], sources, [seed for _, seed in live], allow_unused=True
    )
    return [torch.tensor(False) if gradient is None else gradient for gradient in found]


@contextmanager
def switched_off(parts: Any, *, tells: bool = False) -> Any:
    """Answers for torch's bisector, which each decomposition, pass and lowering asks before it
    runs. If it `tells`, it ends by raising the names of those that asked.
    """
    from torch._inductor.compiler_bisector import CompilerBisector
    from torch._inductor.virtualized import V

    seen = {}  # type: ignore[var-annotated]

    def is_off(backend: str, subsystem: str, detail: Any = None) -> bool:
        if detail is None:
            return False
        name = str(V.current_node.target) if subsystem == "lowerings" else detail()
        operator = re.search(r"op='([\w.]+)'", name)
        name = operator[1] if operator else re.sub(r"[^\w.]", "_", name)
        part = subsystem + "-" + ".".join(name.split(".")[:2])
        seen[part] = None
        return part in parts

    try:
        with mock.patch.object(CompilerBisector, "disable_subsystem", is_off):
            yield
    finally:
        if tells:
            raise LookupError("parts: " + " ".join(seen))
