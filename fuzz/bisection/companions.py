"""What a release needs beside it, and does not ask for itself."""

from collections.abc import Sequence

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from shapefuzz.oracles.base import Oracle

# By library: the releases, and a requirement. Most of these keep an old release away from a
# dependency that changed after it was published.
_COMPANIONS = {
    "torch": [("<2.3", "numpy<2")],
    "onnxruntime": [("", "onnx"), ("<1.19", "numpy<2")],
    "tvm": [("", "onnx"), ("==0.25.*", "apache-tvm-ffi==0.1.12")],
    "migraphx": [("", "onnx")],
    "mxnet": [("", "numpy<1.24")],
    "dynet": [("", "numpy<2")],
}


def companions(
    oracle: Oracle, package: str, release: Version, extra: Sequence[Requirement]
) -> list[str]:
    """A requirement in `extra` replaces our own for the same package."""
    table = [("", "numpy"), *_COMPANIONS.get(oracle.name.partition(":")[0], [])]
    ours = [Requirement(r) for within, r in table if SpecifierSet(within).contains(release, True)]
    replaced = {package, *(canonicalize_name(requirement.name) for requirement in extra)}
    return [str(r) for r in [*(r for r in ours if r.name not in replaced), *extra]]
