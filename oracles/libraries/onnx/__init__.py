"""Any pass over ONNX models, and any back end that runs them."""

from shapefuzz.oracles.libraries.onnx.backend import OnnxBackend
from shapefuzz.oracles.libraries.onnx.optimiser import OnnxPass

ORACLES = [OnnxBackend, OnnxPass]
