"""onnxsim."""

from shapefuzz.oracles.libraries.onnxsim.oracle import OnnxSim

ORACLES = [OnnxSim]
