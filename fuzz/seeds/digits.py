"""Numbers and sets in as few letters and digits as they can be."""

import string
from collections.abc import Container, Sequence
from math import comb
from typing import TypeVar

T = TypeVar("T")
DIGITS = string.digits + string.ascii_lowercase + string.ascii_uppercase


def digits_of(number: int) -> str:
    rest, last = divmod(number, len(DIGITS))
    return digits_of(rest) + DIGITS[last] if rest else DIGITS[last]


def number_in(digits: str) -> int:
    number = 0
    for digit in digits:
        number = number * len(DIGITS) + DIGITS.index(digit)
    return number


def rank_of(subset: Container[T], members: Sequence[T]) -> int:
    """Its place among all subsets, smallest first, so that a few members make a small number.

    Those of one size are in the order of the combinatorial number system.
    """
    places = [place for place, member in enumerate(members) if member in subset]
    smaller = sum(comb(len(members), size) for size in range(len(places)))
    return smaller + sum(comb(place, count) for count, place in enumerate(places, 1))


def subset_at(rank: int, members: Sequence[T]) -> set[T]:
    """The inverse of `rank_of`. Raises ValueError if there are not so many subsets."""
    if rank >= 2 ** len(members):
        raise ValueError("there is no such subset")
    size = 0
    while rank >= comb(len(members), size):
        rank -= comb(len(members), size)
        size += 1
    subset = set()
    for place in reversed(range(len(members))):
        if size and rank >= comb(place, size):
            subset.add(members[place])
            rank -= comb(place, size)
            size -= 1
    return subset
