"""The graph of a case, and the picture of its wrong elements."""

import re
from itertools import combinations
from random import Random

import pytest
from report_samples import case_of, chain, entry, tangle

from shapefuzz.engine.values.evaluate import evaluate
from shapefuzz.engine.values.probes import probes
from shapefuzz.fuzz.generator.families import FAMILIES
from shapefuzz.fuzz.generator.profile import Profile
from shapefuzz.fuzz.generator.tokens import Token
from shapefuzz.reports.html.drawing import BOX_HEIGHT, MOST_BOXES, drawing
from shapefuzz.reports.html.wrong_places import LINE_LENGTH, Grid, Line, wrong_places


def check_layout(picture):
    width = picture.box_width
    for box in picture.boxes:
        assert 0 <= box.x <= picture.width - width and 0 <= box.y <= picture.height - BOX_HEIGHT
    for a, b in combinations(picture.boxes, 2):
        assert abs(a.x - b.x) >= width or abs(a.y - b.y) >= BOX_HEIGHT


def arrows(picture):
    """The pairs of names whose boxes an arrow joins."""

    def name_at(x, y):
        near = (b for b in picture.boxes if abs(y - b.y - BOX_HEIGHT / 2) <= BOX_HEIGHT / 2 + 5)
        [box] = [b for b in near if b.x <= x <= b.x + picture.box_width]
        return box.label.partition(" =")[0].split()[-1]

    ends = re.findall(r"M(\d+) (\d+)C[^M]* (\d+) (\d+)v4m", picture.arrows)
    return sorted((name_at(int(a), int(b)), name_at(int(c), int(d))) for a, b, c, d in ends)


def places(shape, wrong, **facts):
    facts = {"node": "y0", "wrong_at": tuple(wrong)} | facts
    return wrong_places(entry("a", case=chain(["copy"], shape), **facts).finding)


def cells(path):
    strokes = [map(int, stroke) for stroke in re.findall(r"M(\d+) (\d+)h(\d+)", path)]
    return {(y, x + i) for x, y, length in strokes for i in range(length)}


@pytest.mark.parametrize("seed", range(5))
def test_arrows_join_operands_to_their_nodes(seed):
    case = tangle(3 * seed + 1, seed)  # the small ones leave an input unused
    picture = drawing(case, "y0")
    check_layout(picture)
    assert arrows(picture) == sorted({(arg, n.name) for n in case.nodes for arg in n.args})
    assert [box.label for box in picture.boxes if "failing" in box.classes] == ["y0 = add"]


@pytest.mark.parametrize("family", FAMILIES)
def test_generated_cases_are_drawn_without_overlap(family):
    cases = list(filter(None, (Token(family, number, Profile()).case() for number in range(40))))
    assert cases
    for case in cases:
        picture = drawing(case, (case.results or case.writes)[-1])
        assert picture.is_marked
        check_layout(picture)


def test_a_large_case_is_drawn_around_its_failing_node():
    picture = drawing(tangle(300, 1), "y150")
    assert picture.total == 303 and 2 < len(picture.boxes) <= MOST_BOXES
    assert [box.label for box in picture.boxes if "failing" in box.classes] == ["y150 = add"]
    assert any("cut" in box.classes for box in picture.boxes)


def test_a_lone_node_is_drawn():
    case = case_of({}, [("y", "full", [], {"shape": [2], "value": 1, "dtype": "int32"})])
    picture = drawing(case, None)
    assert (len(picture.boxes), picture.arrows, picture.is_marked) == (1, "", False)


@pytest.mark.parametrize(
    ("shape", "wrong", "red", "count"),
    [
        ((), [0], {(0, 0)}, 1),
        ((2, 3, 5), [4, 5, 6, 29], {(0, 4), (1, 0), (1, 1), (5, 4)}, 30),
        ((7, 1), [6], {(0, 6)}, 7),
        ((65,), [64], {(2, 0)}, 65),
        ((48, 96), [0, 97, 48 * 96 - 1], {(0, 0), (23, 47)}, 24 * 48),
    ],
)
def test_a_grid_has_each_wrong_element_in_its_place(shape, wrong, red, count):
    grid = places(shape, wrong)
    assert isinstance(grid, Grid) and cells(grid.wrong) == red
    assert len(cells(grid.right) - red) == count - len(red) and not grid.unrecorded


def test_elements_past_the_last_recorded_place_are_not_drawn_as_right():
    wrong = sorted(Random(1).sample(range(400), 255))
    grid = places((20, 30), [*wrong, 404])
    assert max(cells(grid.right)) < (13, 14) and min(cells(grid.unrecorded)) == (13, 15)


def test_a_huge_tensor_is_a_line_of_probes():
    wrong = [i for i in probes(evaluate(chain(["copy"], [2**33]))["y0"]) if i >= 2**32]
    line = places([2**33], wrong)
    assert isinstance(line, Line) and (LINE_LENGTH // 2, "2³²") in line.marks
    right, red = ([int(x) for x in re.findall(r"M(\d+)", d)] for d in (line.right, line.wrong))
    assert max(right) < LINE_LENGTH // 2 == min(red)


def test_the_shape_is_that_under_the_failing_binding():
    case = chain(["neg"], ["n", 2], dims={"n": [1, 9]}, bindings=[{"n": 1}, {"n": 4}])
    finding = entry("a", case=case, node="y0", binding=1, wrong_at=(7,)).finding
    assert wrong_places(finding).shape == (4, 2)


@pytest.mark.parametrize(
    "facts", [{"wrong_at": (6,)}, {"wrong_at": (-1,)}, {"binding": 1}, {"node": "gone"}]
)
def test_places_that_do_not_fit_an_edited_case_give_no_picture(facts):
    assert places((2, 3), [0], **facts) is None
