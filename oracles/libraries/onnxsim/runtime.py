"""Simplifies a model with onnxsim."""

from typing import Any

import onnxsim


def optimise(model: Any, without: Any = ()) -> Any:
    return onnxsim.simplify(
        model,
        skipped_optimizers=list(without),
        skip_constant_folding="constant_folding" in without,
        skip_shape_inference="shape_inference" in without,
    )[0]
