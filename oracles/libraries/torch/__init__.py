"""torch: eager, compiled and exported."""

from shapefuzz.oracles.libraries.torch.compile import TorchCompile
from shapefuzz.oracles.libraries.torch.compilers import TorchExport
from shapefuzz.oracles.libraries.torch.eager import Torch, TorchCuda

ORACLES = [Torch, TorchCuda, TorchCompile, TorchExport]
