"""Case seeds: short tokens from which a case can be generated again."""

import re
from dataclasses import dataclass
from hashlib import blake2b

from shapefuzz.engine.case import Case
from shapefuzz.engine.errors import CaseError
from shapefuzz.fuzz.generator.choices import Seeded
from shapefuzz.fuzz.generator.families import FAMILIES, generate
from shapefuzz.fuzz.generator.profile import MOST_OPS, Profile

# Goes up whenever any token would give another case. tests/test_generator.py holds it to that.
GENERATOR_VERSION = 1
TOKEN = re.compile(r"g(\d{1,6})-([a-z]+)-([0-9a-f]{1,16})(?:-([0-9a-f]{1,40}))?")
_EVERYTHING = Profile()
_OP_BITS = _EVERYTHING.ops[
    ::-1
]  # oracles mostly lack the last ops, and low bits keep a token short


@dataclass(frozen=True)
class Token:
    family: str
    number: int
    profile: Profile = _EVERYTHING

    def __str__(self) -> str:
        text = f"g{GENERATOR_VERSION}-{self.family}-{self.number:x}"
        return text if self.profile == _EVERYTHING else f"{text}-{_packed(self.profile):x}"

    def case(self) -> Case | None:
        return generate(Seeded(self.number), self.family, self.profile)


def numbered(seed: int, index: int) -> int:
    """The number in the token of a run's case."""
    return int.from_bytes(blake2b(f"{seed}/{index}".encode(), digest_size=6).digest())


def _packed(profile: Profile) -> int:
    """max_ops in the low byte, and above it one bit for each dtype and op that is left out."""
    absent = [x not in profile.dtypes for x in _EVERYTHING.dtypes]
    absent += [op not in profile.ops for op in _OP_BITS]
    return profile.max_ops + sum(bit << place for place, bit in enumerate(absent, 8))


def _unpacked(bits: int) -> Profile:
    dtypes = tuple(x for place, x in enumerate(_EVERYTHING.dtypes, 8) if not bits >> place & 1)
    first = 8 + len(_EVERYTHING.dtypes)
    ops = [op for place, op in enumerate(_OP_BITS, first) if not bits >> place & 1]
    return Profile(tuple(reversed(ops)), dtypes, bits & MOST_OPS)


def case_from_token(text: str) -> Case:
    found = TOKEN.fullmatch(text)
    if found and int(found[1]) != GENERATOR_VERSION:
        raise CaseError(
            f"{text} is from generator version {found[1]}, and this is version "
            f"{GENERATOR_VERSION}; use the finding's case.json instead"
        )
    if found and found[2] in FAMILIES:
        profile = _unpacked(int(found[4], 16)) if found[4] else _EVERYTHING
        token = Token(found[2], int(found[3], 16), profile)
        if profile.dtypes and str(token) == text and (case := token.case()):
            return case
    raise CaseError(f"{text} is not a case seed that this generator gives")
