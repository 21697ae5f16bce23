"""Exit statuses, and the error that carries one."""

from enum import IntEnum
from importlib.util import find_spec
from pathlib import Path


class Status(IntEnum):
    CLEAN = 0
    FOUND = 1
    USAGE = 2
    OUR_FAULT = 3
    CANNOT_RUN = 125
    ABORT_BISECT = 128


class Stop(Exception):
    def __init__(self, message: str, status: Status = Status.USAGE) -> None:
        super().__init__(message)
        self.status = status


def require_onnx() -> None:
    if find_spec("onnx") is None:
        raise Stop("this needs the onnx package, which is in the extra `onnxruntime`")


def require_reader(model: Path) -> None:
    if model.suffix != ".pt2":
        require_onnx()
    elif find_spec("torch") is None:
        raise Stop("reading a .pt2 file needs torch in shapefuzz's own interpreter")
