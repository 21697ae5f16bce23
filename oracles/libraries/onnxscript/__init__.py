"""ONNX Script's optimiser."""

from shapefuzz.oracles.libraries.onnxscript.oracle import OnnxScript

ORACLES = [OnnxScript]
