"""The seeds of generator 1. It is frozen, so they need no check. They name no oracle."""

import re
from functools import cache
from typing import Any

from shapefuzz.engine.graph.options import OPTIONS
from shapefuzz.engine.numerics.dtypes import DType
from shapefuzz.engine.numerics.rounding import DEFAULT, Numerics
from shapefuzz.fuzz.generator.catalogue import G1
from shapefuzz.fuzz.generator.families import FAMILIES
from shapefuzz.fuzz.generator.profile import MOST_OPS, Profile
from shapefuzz.fuzz.generator.tokens import Token

# Release 26e57fd gave its g2 seeds this form too.
FORM = re.compile(
    r"g\d-(?P<family>[a-z]+)-(?P<number>[0-9a-f]{1,16})"
    r"(?:-(?P<profile>[0-9a-f]+))?(?:-(?P<flags>r?u?v?z?s?)(?:m(?P<min_ops>\d{1,3}))?"
    r"(?:c(?P<options>\d{1,9}))?)?"
)
# Each letter says that this flag of the numerics is not as it is by default.
_LETTERS = {"rounds_every_op": "r", "orders_nan": "u", "averages_nothing": "v", "signs_zeros": "z"}
# Oracles mostly lack the last ops, and low bits keep a seed short.
_MEMBERS: list[DType | str] = [*G1.dtypes, *reversed(list(G1.rules))]
# The bit that says that a dtype or an op is left out. `max_ops` has the byte below them.
_BITS = {member: 1 << place for place, member in enumerate(_MEMBERS, 8)}


@cache
def _spelled(profile: Profile) -> str:
    present = {*profile.dtypes, *profile.ops}
    packed = profile.max_ops + sum(bit for member, bit in _BITS.items() if member not in present)
    flags = profile.numerics.flags
    letters = "".join(c for flag, c in _LETTERS.items() if flags[flag] != DEFAULT.flags[flag])
    if profile.strict:
        letters += "s"
    if profile.min_ops > 1:
        letters += f"m{profile.min_ops}"
    if profile.options is not None:
        letters += f"c{sum(1 << OPTIONS.index(option) for option in profile.options)}"
    parts = [f"{packed:x}" if packed != Profile.max_ops else "", letters]
    return "".join(f"-{part}" for part in parts if part)


def _profile(seed: re.Match[str]) -> Profile:
    packed = int(seed["profile"], 16) if seed["profile"] else Profile.max_ops
    letters = seed["flags"] or ""
    changed: dict[str, Any] = {f: not DEFAULT.flags[f] for f, c in _LETTERS.items() if c in letters}
    chosen = int(seed["options"] or 0)
    options = tuple(option for place, option in enumerate(OPTIONS) if chosen >> place & 1)
    return Profile(
        ops=tuple(op for op in G1.rules if not packed & _BITS[op]),
        dtypes=tuple(dtype for dtype in G1.dtypes if not packed & _BITS[dtype]),
        max_ops=packed & MOST_OPS,
        min_ops=int(seed["min_ops"] or 1),
        numerics=Numerics(**changed),
        catalogue=G1,
        strict="s" in letters,
        options=options if seed["options"] else None,
    )


def text_of(token: Token) -> str:
    return f"g1-{token.family}-{token.number:x}{_spelled(token.profile)}"


def token_in(text: str) -> Token | None:
    """None if no run prints that text."""
    found = FORM.fullmatch(text)
    if not found or found["family"] not in FAMILIES:
        return None
    profile = _profile(found)
    token = Token(found["family"], int(found["number"], 16), profile)
    is_possible = profile.dtypes and profile.min_ops <= profile.max_ops
    return token if is_possible and text_of(token) == text else None
