"""Reads a SPEC, `NAME[,key=value]...`, as an oracle."""

import re
import sys
from collections.abc import Sequence

from shapefuzz.engine.errors import quoted, unknown
from shapefuzz.oracles.base import Oracle
from shapefuzz.oracles.onnx_runtime import OnnxRuntime
from shapefuzz.oracles.torch_compilers import TorchCompile, TorchExport
from shapefuzz.oracles.torch_eager import Torch, TorchCuda

ORACLES: dict[str, type[Oracle]] = {
    oracle.name: oracle for oracle in (Torch, TorchCuda, TorchCompile, TorchExport, OnnxRuntime)
}


class SpecError(ValueError):
    pass


def oracle_from(spec: str, python: str | None = None, *, stored: bool = False) -> Oracle:
    """`python` is the default interpreter. A `stored` SPEC is data, so it cannot choose one."""
    name, *pairs = (part.strip() for part in spec.split(","))
    if name not in ORACLES:
        raise SpecError(unknown("oracle", name, ORACLES))
    keys = [*ORACLES[name].keys] if stored else [*ORACLES[name].keys, "python"]
    options = {}
    for pair in pairs:
        key, _, value = pair.partition("=")
        if key not in keys:
            raise SpecError(f"oracle {name}: {unknown('key', key, keys)}")
        if not value or not (key == "python" or re.fullmatch(r"[\w.:-]+", value, re.ASCII)):
            raise SpecError(f"oracle {name}: {quoted(value)} is not a value for {key}")
        if value not in ORACLES[name].choices.get(key, [value]):
            raise SpecError(f"oracle {name}: {unknown(key, value, ORACLES[name].choices[key])}")
        options[key] = value
    interpreter = options.pop("python", python or sys.executable)
    return ORACLES[name](options, interpreter)


def stored_oracle(spec: str, python: str | None) -> Oracle:
    """The oracle that a case file names, for running. A file cannot have a module imported."""
    oracle = oracle_from(spec, python, stored=True)
    if oracle.imports_user_code:
        raise SpecError(f"the case names {spec}, which imports code; give that oracle yourself")
    return oracle


def oracles_from(specs: Sequence[str], python: str | None = None) -> list[Oracle]:
    """Distinct oracles, each with a title of its own."""
    parsed = (oracle_from(spec, python) for spec in specs)
    oracles = list({(oracle.label, oracle.python): oracle for oracle in parsed}.values())
    labels = [oracle.label for oracle in oracles]
    for oracle in oracles:
        if labels.count(oracle.label) > 1:
            oracle.title = f"{oracle.label},python={oracle.python}"
    return oracles
