"""Slims a model with onnxslim."""

from typing import Any

import onnxslim


def optimise(model: Any, without: Any = ()) -> Any:
    return onnxslim.slim(
        model,
        skip_fusion_patterns=[name for name in without if name[:1].isupper()],
        skip_optimizations=list(without),
        no_shape_infer="shape_inference" in without,
    )
