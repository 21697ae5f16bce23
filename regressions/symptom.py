"""The way in which a case fails, less all that changes from one failure to the next."""

import re
from itertools import takewhile
from typing import NamedTuple

from shapefuzz.oracles.judging.verdict import ALIASING, DEFECT, LEAK, OUT_OF_BOUNDS, WRONG_SIGN

LONGEST_WORDING = 240
ANY_WORD, ANY_WORDS = "<*>", "<...>"
OF_A_DEFECT = "defect"  # in place of a kind

_PARTICULARS = re.compile(
    r"""(?i:[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})  # a UUID
    | \b(?i:[0-9a-f]{8,})\b(?!\.\d) | \btmp[a-z0-9_]{8}\b  # a digest, and a name from `tempfile`
    | (?<=backend=)'\w+'  # which tier of a compiler met it
    | 0x[0-9a-fA-F]+ | /[\w./-]*/ | \b(torch\.)?(b?float|u?int)\d+\b
    | \b(Half|Float|Double|BFloat16|Byte|Char|Short|Int|Long|Bool)\b
    | \[[^][]*\] | \{[^{}]*\} | \([-\d, ]*\) | -?\d+(\.\d+)?""",
    re.VERBOSE,
)
_SIZE_EXPRESSION = re.compile(r"\(*(#[-+*/() ]+)*\bs#([-+*/() ]+s?#)*\)*")  # as in 4*s30*(s85 - 1)

# As C's assert and glog's CHECK word it, less the file: a long message loses its start.
_ASSERTION = re.compile(r"Assertion [`'](.+)' failed|Check failed: (.+)")
# Any number of bugs may fail an assert(false), or an assertion of the C++ library or the allocator.
_SAYS_NOTHING = re.compile(r"0|false|.*\b__\w.*")


def _fits(pattern: list[str], words: list[str]) -> bool:
    return len(pattern) == len(words) and all(p in (ANY_WORD, w) for p, w in zip(pattern, words))


def _shared_start(ours: list[str], theirs: list[str]) -> list[str]:
    return [word for word, _ in takewhile(lambda pair: pair[0] == pair[1], zip(ours, theirs))]


class Symptom(NamedTuple):
    """It stays the same while a case is minimised. The wording may have wildcards."""

    kind: str
    wording: str

    def covers(self, other: "Symptom") -> bool:
        if self == other or self.kind != other.kind:
            return self == other
        head, gap, tail = (part.split() for part in self.wording.partition(ANY_WORDS))
        words = other.wording.split()
        if not gap:
            return ANY_WORD in head and _fits(head, words)
        rest = words[len(head) :]
        return _fits(head, words[: len(head)]) and _fits(tail, rest[len(rest) - len(tail) :])

    def joined(self, other: "Symptom") -> "Symptom | None":
        """What two errors of one case have in common, unless they are different errors."""
        if (self.kind, other.kind) != ("error", "error"):
            return None
        ours, theirs = self.wording.split(), other.wording.split()
        is_clipped = LONGEST_WORDING in (len(self.wording), len(other.wording))
        if is_clipped:  # at a word that depends on the lengths of those before it
            count = min(len(ours), len(theirs)) * 2 // 3
            ours, theirs = ours[:count], theirs[:count]
        if len(ours) == len(theirs):
            pattern = [a if a == b else ANY_WORD for a, b in zip(ours, theirs)]
            pattern += [ANY_WORDS] * is_clipped
        else:
            head = _shared_start(ours, theirs)
            tail = _shared_start(ours[len(head) :][::-1], theirs[len(head) :][::-1])
            pattern = [*head, ANY_WORDS, *reversed(tail)]
        shared = sum(word not in (ANY_WORD, ANY_WORDS) for word in pattern)
        is_one_error = shared > 0 and 2 * shared >= min(len(ours), len(theirs))
        return Symptom(self.kind, " ".join(pattern)) if is_one_error else None


LEAKING = Symptom("memory", "leak")
MISSIGNED = Symptom("value", "sign")  # so that it neither hides a wrong value nor stands in for one
ALIASED = Symptom("mutation", "aliasing")
OVERRUN = Symptom("mutation", "out of bounds")


def _assertion_in(message: str) -> str:
    found = _ASSERTION.search(message)
    if not found or "malloc.c" in message or _SAYS_NOTHING.fullmatch(found[1] or found[2]):
        return ""
    return _PARTICULARS.sub("#", found[1] or found[2])[:LONGEST_WORDING]


def symptom(kind: str, message: str) -> Symptom:
    if message.startswith(DEFECT):  # which may show as any kind
        return Symptom(OF_A_DEFECT, message.removeprefix(DEFECT).partition("\n")[0])
    if kind == "crash":
        return Symptom(kind, _assertion_in(message))
    if kind == "error":
        lines = [line for line in message.splitlines() if line.strip()]
        # A first line that ends in a colon only introduces the cause.
        opening = " ".join(lines[: 2 if lines and lines[0].rstrip().endswith(":") else 1])
        general = _SIZE_EXPRESSION.sub("#", _PARTICULARS.sub("#", opening))
        return Symptom(kind, general[:LONGEST_WORDING])
    if kind == "memory" and message.startswith(LEAK):
        return LEAKING
    if message.startswith(WRONG_SIGN):
        return MISSIGNED
    if kind == "mutation" and message.startswith(ALIASING):
        return ALIASED
    if kind == "mutation" and message.startswith(OUT_OF_BOUNDS):
        return OVERRUN
    # Uninitialised memory shows as either of these, by luck.
    return Symptom("value" if kind == "nondeterministic" else kind, "")
