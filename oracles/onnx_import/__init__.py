"""Turns an ONNX model into a case. Only `reader` imports onnx, which is an optional extra."""
