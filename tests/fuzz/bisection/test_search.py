"""The search, over releases whose behaviour is spelled as a letter each."""

import random
import re

import pytest
from packaging.version import Version

from shapefuzz.fuzz.bisection import installer, releases, search
from shapefuzz.fuzz.bisection.predicate import BuildResult, Outcome
from shapefuzz.fuzz.bisection.releases import Releases
from shapefuzz.fuzz.bisection.timeline import BisectionError, Untestable

LETTERS = {
    ".": Outcome.PASSES,
    "F": Outcome.SAME,
    "o": Outcome.OTHER,
    "r": Outcome.REFUSES,
    "?": Outcome.UNTESTED,
}


@pytest.fixture
def history(monkeypatch):
    monkeypatch.setattr(releases, "nearest_first", lambda _: {})

    def make(letters):
        class Spelled(Releases):
            tried = []

            def examine(self, point):
                self.tried.append(int(point))
                return BuildResult(LETTERS[letters[int(point)]])

        versions = [Version(str(number)) for number in range(len(letters))]
        monkeypatch.setattr(installer, "releases", lambda *_: versions)
        spelled = Spelled(None, lambda _: None, "v", [], "")
        spelled.ends(None, None, "")
        return spelled

    return make


def followed(history, bad, good=None):
    return " ".join(search.follow(history, str(bad), None if good is None else str(good)))


@pytest.mark.parametrize(
    ("letters", "bad", "phrases"),
    [
        ("...FFFF..", 4, ["first seen in v 3, after v 2, which passes", "6 and gone in v 7"]),
        ("FFF", 1, ["always there: it is in v 0, the oldest.", "not fixed: it is in v 2"]),
        ("F", 0, ["always there", "not fixed"]),
        ("??FF?", 3, ["v 2, the oldest that could be", "v 3, the newest that could be"]),
        ("?????.??F", 8, ["first seen in v 8, after v 5", "come with v 6 or v 7, which cannot"]),
        ("F" + "?" * 9 + ".", 0, ["gone with any of the 9 from v 1 to v 9"]),
        ("FFoorr.", 0, ["gone in v 2, which fails another way.", "seen to pass is v 6"]),
        ("Fooo.o.oo", 0, ["gone in v 1, which fails another way.", "seen to pass is v 4"]),
        ("FFrr", 0, ["gone in v 2, which does not support the case. None that was tried passes"]),
        ("ooFF", 3, ["after v 1, which fails another way. That may hide an older beginning"]),
        (".FFoooFF", 7, ["first seen in v 1, after v 0, which passes."]),
        ("F...F", 0, ["gone in v 1, which passes. It is back in v 4, the newest"]),
    ],
)
def test_the_answer_says_what_was_seen(history, letters, bad, phrases):
    answer = followed(history(letters), bad)
    assert [phrase for phrase in phrases if phrase not in answer] == []


def test_a_good_end_confines_the_search_to_its_side(history):
    earlier, later = history("..FFF.."), history("..FFF..")
    assert followed(earlier, 3, 0).startswith("Earlier releases: the failure is first seen in v 2")
    assert followed(later, 3, 6).startswith("Later releases: the failure is last seen in v 4")
    assert max(earlier.tried) <= 3 <= min(later.tried)


@pytest.mark.parametrize("old", ".?")
def test_a_long_history_takes_few_tries(history, old):
    long = history(old * 3000 + "F" * 2000)
    assert "v 3000" in followed(long, 4999)
    assert len(long.tried) < 40


def test_no_answer_claims_more_than_is_true(history):
    generator = random.Random(5)
    for _ in range(1000):
        letters = generator.choices(".For?", [3, 6, 1, 1, 3], k=generator.randint(1, 9))
        bad = generator.randrange(len(letters))
        letters[bad] = "F"
        answer = followed(history(letters), bad)
        edges = re.findall(r"seen in v (\d)(?:, after| and gone in) v (\d), which (\w+)", answer)
        for inside, outside, verb in edges:
            low, high = sorted([int(inside), int(outside)])
            assert letters[int(inside)] == "F"
            assert letters[int(outside)] == {"passes": ".", "fails": "o", "does": "r"}[verb]
            assert all(letters[i] == "?" and f"v {i}" in answer for i in range(low + 1, high))
        limits = re.findall(r"it is in v (\d), the (oldest|newest)", answer)
        for place, end in limits:
            beyond = letters[: int(place)] if end == "oldest" else letters[int(place) + 1 :]
            assert letters[int(place)] == "F"
            assert set(beyond) <= {"?"}
        for place in re.findall(r"seen to pass is v (\d)", answer):
            assert letters[int(place)] == "."
        assert len(edges) + len(limits) == 2


@pytest.mark.parametrize(
    ("letters", "error", "message"),
    [
        ("..", BisectionError, "the bad end, v 1, passes"),
        (".o", BisectionError, "the bad end, v 1, fails another way"),
        ("FF", BisectionError, "the good end, v 0, fails"),
        ("?F", Untestable, "the good end, v 0, cannot be tested"),
        (".?", Untestable, "the bad end, v 1, cannot be tested"),
    ],
)
def test_both_ends_are_verified(history, letters, error, message):
    with pytest.raises(BisectionError, match=message) as raised:
        search.verify(history(letters), "1", "0")
    assert raised.type is error
