"""Which errors are the same error."""

import pytest

from shapefuzz.oracles.judging.verdict import Verdict
from shapefuzz.regressions.symptom import symptom


def error(message):
    return symptom(Verdict("error", message))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("6f1c2a9e-0b7d-4c1e-9a55-d2e8f0a1b3c4", "A0B1C2D3-E4F5-4A6B-8C7D-9E0F1A2B3C4D"),
        ("/tmp/tmpk_3zqx1a.so", "/var/tmp/tmpwjjfhdue.so"),
        ("at 0x7F3AB2C0", "at 0x55d0c8ee"),
        ("hash 9f86d081884c7d65", "hash deadbeefcafef00d"),
    ],
)
def test_the_usual_changing_parts_need_no_second_sight(one, other):
    assert error(f"Error: {one} failed") == error(f"Error: {other} failed")


@pytest.mark.parametrize(
    "parts",
    [
        ("qzkf", "wmrtx", "ab"),
        ("red fox", "a calm blue heron", "owl"),
        ("a" + " word" * 60, "longer" + " word" * 60, "the_longest_by_far" + " word" * 60),
    ],
    ids=["a word", "some words", "clipped"],
)
def test_two_sights_of_an_error_cover_a_third_and_no_other_error(parts):
    one, two, three = (error(f"ValueError: kernel {part} cannot be built") for part in parts)
    joined = one.joined(two)
    assert joined.covers(three) and not one.covers(three)
    assert not joined.covers(error(f"ValueError: buffer {parts[0]} cannot be built"))


def test_two_different_errors_are_not_joined():
    assert error("ValueError: no such axis").joined(error("ValueError: shapes do differ")) is None
    assert error("ValueError: x").joined(symptom(Verdict("crash", "ValueError: x"))) is None


def test_an_error_is_the_same_however_it_names_a_dtype():
    eager = error("expected scalar type Long but found Byte")
    assert error("expected scalar type torch.int64 but found torch.uint8") == eager
