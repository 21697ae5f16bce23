"""The command-line options that several commands share."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from shapefuzz.engine.errors import quoted
from shapefuzz.fuzz.cli.status import Stop
from shapefuzz.oracles.process.limits import parse_seconds, parse_size
from shapefuzz.oracles.spec import ORACLES

Command = Callable[..., Any]


def many(flag: str, name: str, text: str, metavar: str = "NAME") -> Callable[[Command], Command]:
    return click.option(flag, name, multiple=True, metavar=metavar, help=f"{text} Repeatable.")


def _sizes(context: click.Context, option: click.Parameter, dims: Sequence[str]) -> dict[str, int]:
    sizes = {}
    for dim in dims:
        if not (found := re.fullmatch(r"(.+)=([0-9]{1,20})", dim)):
            raise Stop(f"--dim takes NAME=SIZE, such as batch=4, and not {quoted(dim)}")
        sizes[found[1]] = int(found[2])
    return sizes


def _folder(flag: str, default: str, text: str) -> Callable[[Command], Command]:
    kind = click.Path(file_okay=False, path_type=Path)
    return click.option(
        flag, type=kind, default=default, show_default=True, metavar="DIR", help=text
    )


oracles_option = many("--oracle", "specs", f"NAME[,key=value]..., of {', '.join(ORACLES)}.", "SPEC")
oracle_option = click.option(
    "--oracle", "spec", metavar="SPEC", help="By default the finding's, or torch."
)
python_option = click.option(
    "--python", metavar="PATH", help="The interpreter that has the library."
)
dims_option = click.option(
    "--dim",
    "dims",
    multiple=True,
    metavar="NAME=SIZE",
    callback=_sizes,
    help="The size of a model's symbolic dim. Repeatable.",
)
out_option = _folder("--out", ".shapefuzz", "Where reports and findings are kept.")
regressions_option = _folder("--regressions", "regressions/cases", "Where regressions are kept.")
history_option = click.option(
    "--history",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="What earlier runs saw. By default history.sqlite under --out.",
)


def place_options(command: Command) -> Command:
    return out_option(regressions_option(command))


def limit_options(command: Command) -> Command:
    memory = "Shared by all jobs. By default 8GiB, or half of the machine's if that is less."
    command = click.option("--memory", type=parse_size, metavar="SIZE", help=memory)(command)
    timeout = "For one small case. By default 10s."
    return click.option("--timeout", type=parse_seconds, metavar="TIME", help=timeout)(command)
