"""Reads a SPEC, `NAME[,key=value]...`, as an oracle."""

import re
import sys
from collections.abc import Sequence

from shapefuzz.engine.errors import quoted, unknown
from shapefuzz.oracles.base import Oracle
from shapefuzz.oracles.torch_eager import Torch, TorchCuda

ORACLES: dict[str, type[Oracle]] = {oracle.name: oracle for oracle in (Torch, TorchCuda)}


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
        options[key] = value
    interpreter = options.pop("python", python or sys.executable)
    return ORACLES[name](options, interpreter)


def oracles_from(specs: Sequence[str], python: str | None = None) -> list[Oracle]:
    """Distinct oracles, each with a title of its own."""
    parsed = (oracle_from(spec, python) for spec in specs)
    oracles = list({(oracle.label, oracle.python): oracle for oracle in parsed}.values())
    labels = [oracle.label for oracle in oracles]
    for oracle in oracles:
        if labels.count(oracle.label) > 1:
            oracle.title = f"{oracle.label},python={oracle.python}"
    return oracles
