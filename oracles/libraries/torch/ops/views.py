"""torch's windows, and its views as another dtype."""

from shapefuzz.oracles.codegen.expressions import Entries

ENTRIES: Entries = {
    "unfold": lambda y, x, *, axis, size, step: f"{x}.unfold({axis}, {size}, {step})",
    "bitcast": lambda y, x, *, to: (
        f"{x}.clone(memory_format=torch.contiguous_format).view(torch.{to})"
    ),
}
IMPOSED = "unfold.C1 unfold.C3"
