"""Case seeds: short tokens from which a case can be generated again."""

import re
from dataclasses import dataclass, field
from functools import cache
from hashlib import blake2b
from typing import Any

from shapefuzz.engine.choices import Seeded
from shapefuzz.engine.errors import CaseError
from shapefuzz.engine.graph.case import Case
from shapefuzz.engine.graph.options import OPTIONS
from shapefuzz.engine.numerics.dtypes import DType
from shapefuzz.engine.numerics.rounding import DEFAULT, Numerics
from shapefuzz.fuzz.generator.builder import Built
from shapefuzz.fuzz.generator.catalogue import CATALOGUES, NEWEST, Catalogue
from shapefuzz.fuzz.generator.families import FAMILIES, generate
from shapefuzz.fuzz.generator.profile import MOST_OPS, Profile

GENERATOR_VERSION = NEWEST.version
TOKEN = re.compile(
    r"g(?P<version>\d{1,6})-(?P<family>[a-z]+)-(?P<number>[0-9a-f]{1,16})"
    r"(?:-(?P<profile>[0-9a-f]+))?(?:-(?P<flags>r?u?v?z?s?)(?:m(?P<min_ops>\d{1,3}))?"
    r"(?:c(?P<options>\d{1,9}))?)?"
)
# Each letter says that this flag of the numerics is not as it is by default.
_LETTERS = {"rounds_every_op": "r", "orders_nan": "u", "averages_nothing": "v", "signs_zeros": "z"}


@dataclass(frozen=True)
class Token:
    family: str
    number: int
    profile: Profile = field(default_factory=Profile)

    def __str__(self) -> str:
        version = self.profile.catalogue.version
        return f"g{version}-{self.family}-{self.number:x}{_spelled(self.profile)}"

    def built(self) -> Built | None:
        return generate(Seeded(self.number), self.family, self.profile)

    def case(self) -> Case | None:
        built = self.built()
        return built.case if built else None


def numbered(seed: int, index: int) -> int:
    """The number in the token of a run's case."""
    return int.from_bytes(blake2b(f"{seed}/{index}".encode(), digest_size=6).digest())


def _bits(catalogue: Catalogue) -> dict[DType | str, int]:
    """The bit that says that a dtype or an op is left out. `max_ops` has the byte below them."""
    # Oracles mostly lack the last ops, and low bits keep a token short.
    members: list[DType | str] = [*catalogue.dtypes, *reversed(list(catalogue.rules))]
    return {member: 1 << place for place, member in enumerate(members, 8)}


@cache
def _spelled(profile: Profile) -> str:
    present = {*profile.dtypes, *profile.ops}
    absent = sum(bit for member, bit in _bits(profile.catalogue).items() if member not in present)
    packed, flags = profile.max_ops + absent, profile.numerics.flags
    letters = "".join(c for flag, c in _LETTERS.items() if flags[flag] != DEFAULT.flags[flag])
    letters += "s" * profile.strict
    letters += f"m{profile.min_ops}" * (profile.min_ops > 1)
    if profile.options is not None:
        letters += f"c{sum(1 << OPTIONS.index(option) for option in profile.options)}"
    return f"-{packed:x}" * (packed != Profile.max_ops) + f"-{letters}" * bool(letters)


def _profile(token: re.Match[str], catalogue: Catalogue) -> Profile:
    packed, bits = int(token["profile"] or f"{Profile.max_ops:x}", 16), _bits(catalogue)
    letters = token["flags"] or ""
    changed: dict[str, Any] = {f: not DEFAULT.flags[f] for f, c in _LETTERS.items() if c in letters}
    chosen = int(token["options"] or 0)
    options = tuple(option for place, option in enumerate(OPTIONS) if chosen >> place & 1)
    return Profile(
        ops=tuple(op for op in catalogue.rules if not packed & bits[op]),
        dtypes=tuple(dtype for dtype in catalogue.dtypes if not packed & bits[dtype]),
        max_ops=packed & MOST_OPS,
        min_ops=int(token["min_ops"] or 1),
        numerics=Numerics(**changed),
        catalogue=catalogue,
        strict="s" in letters,
        options=options if token["options"] else None,
    )


def case_from_token(text: str) -> Case:
    found = TOKEN.fullmatch(text)
    if found and int(found["version"]) not in CATALOGUES:
        raise CaseError(
            f"{text} is from generator version {found['version']}, and this release has 1 to "
            f"{GENERATOR_VERSION}; use the finding's case.json instead"
        )
    if found and found["family"] in FAMILIES:
        profile = _profile(found, CATALOGUES[int(found["version"])])
        token = Token(found["family"], int(found["number"], 16), profile)
        possible = profile.dtypes and profile.min_ops <= profile.max_ops
        if possible and str(token) == text and (case := token.case()):
            return case
    raise CaseError(f"{text} is not a case seed that this generator gives")
