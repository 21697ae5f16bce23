"""The commands that a reader should run next. Each works as it stands, so none has a blank."""

import shlex
from pathlib import Path
from typing import NamedTuple

from shapefuzz.reports.model.run import Entry, Run

DEFAULT_OUT = Path(".shapefuzz")
# Another library's name may be a stranger's package, which `bisect --releases` would install.
_NAMED_AS_THEIR_PACKAGE = ("torch", "onnxruntime", "jax", "openvino", "mxnet", "dynet")


class Advice(NamedTuple):
    purpose: str
    command: str


def command(run: Run, out: Path, *words: str) -> str:
    """With what leads it to the files of this run."""
    # A config may name another folder than the default, and the run may not have used that.
    is_plain = out == DEFAULT_OUT and not run.config
    options = {"--config": run.config, "--out": "" if is_plain else str(out)} | run.places
    if words[0] == "report":
        options.pop("--regressions", None)
    given = [word for flag, value in options.items() if value for word in (flag, value)]
    return shlex.join(["shapefuzz", *words, *given])


def _interpreter(run: Run, label: str) -> list[str]:
    return ["--python", run.interpreters[label]] if label in run.interpreters else []


def _oracle_options(run: Run, entry: Entry) -> list[str]:
    """A finding stores no interpreter, and may not import code unless the user names the oracle."""
    facts = entry.finding.facts
    is_named = facts.oracle in run.environments and entry.finding.oracle().imports_user_code
    return ["--oracle", facts.spec] * is_named + _interpreter(run, facts.oracle)


def confirming(run: Run, out: Path, oracle: str, seed: str) -> str:
    """For a failure that the run did not get to."""
    return command(run, out, "minimise", seed, "--oracle", oracle, *_interpreter(run, oracle))


def next_steps(run: Run, entry: Entry, out: Path) -> list[Advice]:
    """The first is always the replay."""
    facts, oracle = entry.finding.facts, _oracle_options(run, entry)

    def step(purpose: str, *words: str) -> Advice:
        return Advice(purpose, command(run, out, *words))

    steps = [step("Run it again", "replay", facts.id, *oracle)]
    if entry.status == "fixed":
        return [*steps, step("Keep it as a regression test", "promote", facts.id)]
    if not facts.bisection and not facts.kernel:
        steps.append(step("Find the node and pass behind it", "bisect", facts.id, *oracle))
    library = facts.environment.get("library", "").partition(" ")[0]
    if entry.status == "regressed" and library in _NAMED_AS_THEIR_PACKAGE:
        releases = ("bisect", facts.id, "--releases", library)
        steps.append(step("Find the release that brought it back", *releases))
    if entry.status != "known":
        purpose = "Mark it as known. Once it is reported, add --link and the report's address"
        steps.append(step(purpose, "promote", facts.id, "--known"))
    if facts.seed:
        steps.append(step("See the case before it was minimised", "show", facts.seed))
    return steps
