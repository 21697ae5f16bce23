"""onnxslim."""

from shapefuzz.oracles.libraries.onnxslim.oracle import OnnxSlim

ORACLES = [OnnxSlim]
