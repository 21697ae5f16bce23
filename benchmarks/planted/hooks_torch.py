"""Replaces public functions of torch, by the names under which a program calls them."""

import torch
from torch.overrides import TorchFunctionMode

from planted.plants import crash, fire

_OTHER_NAMES = {
    "floordiv": "floor_divide",
    "truediv": "div",
    "mod": "remainder",
    "rpow": "pow",
    "ipow": "pow",
    "rfloordiv": "floor_divide",
    "ifloordiv": "floor_divide",
}


def public_name(function):
    """The name that a function shares with its operators and its in-place form."""
    name = function.__name__.partition(".")[0]  # an overload has its own name after a dot
    name = name.strip("_") if name.startswith("__") else name.removesuffix("_")
    # A pooling takes this name when it is called with `return_indices`.
    return _OTHER_NAMES.get(name, name).removesuffix("_with_indices")


class Replacing(TorchFunctionMode):
    """Calls `replacement(real, *args, **kwargs)` in place of the named functions."""

    def __init__(self, names, replacement):
        super().__init__()
        self.names, self.replacement = names, replacement

    def __torch_function__(self, real, types, args=(), kwargs=None):
        if public_name(real) in self.names:
            return self.replacement(real, *args, **(kwargs or {}))
        return real(*args, **(kwargs or {}))


def unchanged():
    """A mode alone may change the paths that torch takes, so this torch has one too."""
    return Replacing((), None)


def _spoiled(y):
    if y.numel():
        fire()
    return ~y if y.dtype is torch.bool else y * 2 + 1


def _wrong_values(real, *args, **kwargs):
    y = real(*args, **kwargs)
    if isinstance(y, tuple | list):
        return type(y)([_spoiled(part) for part in y])
    is_method_in_place = real.__name__.endswith("_") and args and y is args[0]
    if is_method_in_place or kwargs.get("inplace") or "out" in kwargs:
        y.data.copy_(_spoiled(y.data))  # out of autograd's sight, as a kernel's write is
        return y
    return _spoiled(y)


def _error(real, *args, **kwargs):
    real(*args, **kwargs)
    fire()
    raise RuntimeError(f"{public_name(real)}: planted failure")


def _crash(real, *args, **kwargs):
    real(*args, **kwargs)
    crash()


def broken(target, way):
    """The real function runs first, so that what torch refuses is refused in the usual words."""
    replacement = {"values": _wrong_values, "error": _error, "crash": _crash}[way]
    return Replacing({target.partition(".")[2]}, replacement)
