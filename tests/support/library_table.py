"""How each library is tested: where it is installed, how many cases it gets, and what it lacks."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from shapefuzz.oracles.onnx.ops.functions import NO_ERFC
from shapefuzz.oracles.spec import ORACLES


@dataclass(frozen=True)
class Library:
    # Ops that the tested release can never run, each with the oracle's reason or a bug's id.
    absent: Mapping[str, str] = field(default_factory=dict)
    # The same for ops that it runs only in a rare spelling or dtype.
    mostly_absent: Mapping[str, str] = field(default_factory=dict)
    specs: tuple[str, ...] = ()  # by default, every oracle in the library's folder
    cases: int = 21  # for each op; fewer where a case is slow
    surveyed: tuple[str, ...] | None = None  # the specs that run op by op; by default, all
    environment: str | None = None  # that has it, if that is not named as its folder is
    agreeing: int = 3  # telling cases of each op that must agree
    # For a library that is not pinned: the release in which its bugs were seen.
    release: str | None = None


_NOT_IN_TVM = "The following operators are not supported for frontend ONNX: "

# By folder.
LIBRARIES = {
    "dynet": Library(
        absent={"floor": "this release has no floor", "ceil": "this release has no ceil"},
        cases=25,
    ),
    # Every case is compiled, so each op runs only until a telling case agrees.
    "jax": Library(surveyed=("jax",), cases=0, agreeing=1),
    "migraphx": Library(
        absent={
            "erfc": NO_ERFC,
            "left_shift": "the parser has no BitShift",
            "right_shift": "the parser has no BitShift",
        },
        mostly_absent={
            "bitwise_or": "the parser has no BitwiseOr",
            "bitwise_xor": "the parser has no BitwiseXor",
            "bitwise_not": "the parser has no BitwiseNot",
            "mish": "the parser has no Mish",
            "swish": "the parser has no Swish",
            "rms_norm": "the parser has no RMSNormalization",
            "attention": "migraphx-attention-as-contrib-op",
            "batch_norm_training": "migraphx-batch_norm-in-training",
        },
        cases=2,
        agreeing=2,
        release="migraphx 2.14.0",  # as 7.1.1 calls itself
    ),
    "mxnet": Library(
        absent={"erf": "this release has no erf", "cumsum": "this release has no cumsum"}
    ),
    # With the optimiser off, each node runs as the translation wrote it.
    "onnxruntime": Library(absent={"erfc": NO_ERFC}, specs=("onnxruntime,optimiser=off",)),
    # The compilers share eager torch's translation, and have their own tests.
    "torch": Library(specs=("torch",)),
    "tvm": Library(
        absent={"erfc": NO_ERFC, "celu": _NOT_IN_TVM + "Celu"},
        mostly_absent={
            "swish": _NOT_IN_TVM + "Swish",
            "nll_loss": _NOT_IN_TVM + "NegativeLogLikelihoodLoss",
            "cross_entropy": _NOT_IN_TVM + "SoftmaxCrossEntropyLoss",
            "attention": "tvm-attention-as-contrib-op",
            "layer_norm_stats": "tvm-layer_norm-statistics",
            # Their parts have scalar constants.
            "normalize": "tvm-04d65e7c",
            "baddbmm": "tvm-04d65e7c",
            "huber_loss": "tvm-04d65e7c",
            "smooth_l1_loss": "tvm-04d65e7c",
        },
        cases=1,
        agreeing=2,
    ),
    # These have ONNX Runtime's table of ops, or the last one torch's, which is surveyed there.
    "onnx": Library(surveyed=()),
    "openvino": Library(surveyed=()),
    "onnxscript": Library(surveyed=(), environment="onnx-tools"),
    "onnxsim": Library(surveyed=(), environment="onnx-tools"),
    "onnxslim": Library(surveyed=(), environment="onnx-tools"),
    "torch_onnx": Library(surveyed=(), environment="onnx-tools"),
}


def folder_of(spec):
    parts = ORACLES[spec.partition(",")[0]].__module__.split(".")
    return parts[parts.index("libraries") + 1]


def library_of(spec):
    return LIBRARIES.get(folder_of(spec), Library())


SPECS = list(dict.fromkeys(spec for name in ORACLES for spec in library_of(name).specs or [name]))
