"""OpenVINO."""

from shapefuzz.oracles.libraries.openvino.oracle import OpenVino

ORACLES = [OpenVino]
