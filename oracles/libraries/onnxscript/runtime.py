"""Optimises a model with ONNX Script."""

from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

import onnxscript.optimizer
import onnxscript.rewriter


def rule_name(rule: Any) -> Any:
    """One that has none goes by that of its module."""
    module = rule._replacement_pattern._function.__module__
    return rule.name or module.rpartition(".")[2].lstrip("_")


def optimise(model: Any, without: Any = ()) -> Any:
    """It has no switches, so a rule or a pass is patched out."""
    with ExitStack() as patches:
        if without:
            rewriter, passes = onnxscript.rewriter, onnxscript.ir.passes
            kept = [r for r in rewriter._DEFAULT_REWRITE_RULES if rule_name(r) not in without]
            patches.enter_context(patch.object(rewriter, "_DEFAULT_REWRITE_RULES", kept))
            for kind in passes.InPlacePass.__subclasses__():
                if kind.__name__ in without:
                    idle = patch.object(kind, "call", lambda _, m: passes.PassResult(m, False))
                    patches.enter_context(idle)
        return onnxscript.optimizer.optimize(model)
