"""torch: eager, compiled and exported."""

from shapefuzz.oracles.libraries.torch.compile import TorchCompile
from shapefuzz.oracles.libraries.torch.eager import Torch, TorchCuda
from shapefuzz.oracles.libraries.torch.export import TorchExport

ORACLES = [Torch, TorchCuda, TorchCompile, TorchExport]
