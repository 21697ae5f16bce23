"""Which case a run generates at each index. Nothing here depends on jobs, timing or the machine."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count

from shapefuzz.fuzz.generator.profile import Profile
from shapefuzz.fuzz.generator.tokens import Token, numbered

# Shares of the small families. A huge case takes as long as hundreds of others, so it has places
# of its own: a few early ones, for short runs, and then one in every 400.
_SHARES = {"edge": 13, "dynamic": 4, "grad": 2, "invalid": 1}
_HUGE_EVERY, _EARLY_HUGE = 400, (30, 50, 70)
_HUGE_PER_BATCH = 4


@dataclass(frozen=True)
class Plan:
    seed: int
    families: tuple[str, ...]
    profile: Profile

    @cached_property
    def _small(self) -> list[str]:
        turns = [(i / n, f) for f, n in _SHARES.items() if f in self.families for i in range(n)]
        return [family for _, family in sorted(turns)]

    def token(self, index: int) -> Token:
        is_huge = "huge" in self.families and (index % _HUGE_EVERY == 10 or index in _EARLY_HUGE)
        family = "huge" if is_huge or not self._small else self._small[index % len(self._small)]
        return Token(family, numbered(self.seed, index), self.profile)

    def batches(self, size: int, total: int | None) -> Iterator[range]:
        size = size if self._small else _HUGE_PER_BATCH
        for start in count(0, size) if total is None else range(0, total, size):
            yield range(start, start + size if total is None else min(start + size, total))
