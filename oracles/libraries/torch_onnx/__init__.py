"""torch's ONNX exporter."""

from shapefuzz.oracles.libraries.torch_onnx.oracle import TorchOnnx

ORACLES = [TorchOnnx]
