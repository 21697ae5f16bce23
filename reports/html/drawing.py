"""Lays a case out as boxes and arrows, in pixels."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from fast_sugiyama import from_edges

from shapefuzz.engine.graph.case import Case, gradient_name
from shapefuzz.engine.graph.infer import infer
from shapefuzz.engine.graph.listing import call
from shapefuzz.reports.wording import one_line

MOST_BOXES = 20
EXCERPT_BOXES, EXCERPT_OPERANDS = 11, 4
MOST_LETTERS = 26
LETTER, BOX_HEIGHT, ROW, MARGIN = 7.3, 40, 66, 4
_UNIT = 100  # the distance that the layout keeps between boxes, and between rows

Point = tuple[float, float]


class Vertex(NamedTuple):
    label: str
    type: str
    hint: str
    args: tuple[str, ...]
    role: str  # "input", "node" or "result"


class Box(NamedTuple):
    x: int
    y: int
    label: str
    type: str
    hint: str
    classes: str


class Drawing(NamedTuple):
    width: int
    height: int
    box_width: int
    boxes: list[Box]
    arrows: str  # SVG path data
    total: int  # the values in the case, of which a large one has only some drawn
    is_marked: bool


def _values(case: Case) -> dict[str, Vertex]:
    types, values = infer(case), {}

    def add(name: str, label: str, hint: str, args: tuple[str, ...], role: str) -> None:
        type = str(types.get(name, "invalid"))
        role = "result" if name in case.results else role
        values[name] = Vertex(label, type, one_line(f"{hint}: {type}"), args, role)

    for x in case.inputs:
        label = f"{'constant' if x.constant else 'input'} {x.name}"
        add(x.name, label, label, (), "input")
    for node in case.nodes:
        for name in node.results:
            add(name, f"{name} = {node.op}", call(node), node.uses, "node")
    if wanted := case.gradients:
        args = tuple(filter(None, (wanted.of, wanted.cotangent)))
        for name in map(gradient_name, wanted.wrt):
            add(name, name, f"{name} of {wanted.of}", args, "result")
    return values


def _nearest(values: dict[str, Vertex], centre: str) -> list[str]:
    """All of a small case. Of a large one, `centre` with what it comes from, and a use of it."""
    if len(values) <= MOST_BOXES:
        return list(values)
    found = [centre]
    for name in found:
        fresh = [arg for arg in dict.fromkeys(values[name].args) if arg not in found]
        found += fresh[: min(EXCERPT_OPERANDS, EXCERPT_BOXES - len(found))]
    found += [name for name, value in values.items() if centre in value.args][:1]
    return [name for name in values if name in found]


def _placed(count: int, edges: list[tuple[int, int]]) -> tuple[dict[int, Point], list[list[int]]]:
    """Places in units, and each edge as its stops. Numbers from `count` up are bends in edges."""
    # The layout knows only vertices with an edge, and numbers its bends from how many those are.
    linked = sorted({vertex for edge in edges for vertex in edge})
    renumbered = [(linked.index(a), linked.index(b)) for a, b in edges]
    parts = from_edges(renumbered, vertex_spacing=_UNIT, dummy_vertices=True, dummy_size=0.2)
    places: dict[int, Point] = {}
    routes, left = [], 0.0
    for positions, _, _, segments in sorted(parts, key=lambda part: min(part[0])):
        ids = {
            v: linked[int(v)] if int(v) < len(linked) else count + len(places) + i
            for i, (v, _) in enumerate(positions)
        }
        xs, ys = zip(*(point for _, point in positions))
        for vertex, (x, y) in positions:
            places[ids[vertex]] = (left + (x - min(xs)) / _UNIT, (max(ys) - y) / _UNIT)
        left += (max(xs) - min(xs)) / _UNIT + 1
        onward = defaultdict(list)
        for a, b in segments or ():
            onward[ids[a]].append(ids[b])
        for route in ([a, b] for a in sorted(onward) if a < count for b in onward[a]):
            while route[-1] >= count:
                route += onward[route[-1]]
            routes.append(route)
    lone = [vertex for vertex in range(count) if vertex not in places]
    return places | {vertex: (left + i, 0) for i, vertex in enumerate(lone)}, routes


def _arrow(stops: Sequence[Point], box_width: int) -> str:
    """From the foot of one box to the head of another. A stop is the top centre of its place."""

    def towards(x: float, other: float) -> float:
        return x + max(-0.35 * box_width, min(0.35 * box_width, (other - x) / 4))

    (x, y), *bends, (end_x, end_y) = stops
    points = [*bends, (towards(end_x, stops[-2][0]), end_y - 5)]
    x, y = towards(x, stops[1][0]), y + BOX_HEIGHT
    pieces = []
    start = f"M{x:.0f} {y:.0f}"
    for to_x, to_y in points:
        middle = (y + to_y) / 2
        pieces.append(f"C{x:.0f} {middle:.0f} {to_x:.0f} {middle:.0f} {to_x:.0f} {to_y:.0f}")
        x, y = to_x, to_y + BOX_HEIGHT
    return start + f"v{BOX_HEIGHT}".join(pieces) + "v4m-3-4l3 4 3-4"


def drawing(case: Case, marked: str | None) -> Drawing:
    values = _values(case)
    names = _nearest(values, marked if marked and marked in values else list(values)[-1])
    numbers = {name: number for number, name in enumerate(names)}
    links = dict.fromkeys((arg, name) for name, value in values.items() for arg in value.args)
    cut = {end for link in links if not numbers.keys() >= {*link} for end in link}
    edges = [(numbers[a], numbers[b]) for a, b in links if a in numbers and b in numbers]
    places, routes = _placed(len(names), edges)

    texts = [[one_line(text, MOST_LETTERS) for text in values[name][:2]] for name in names]
    width = round(LETTER * max(len(text) for pair in texts for text in pair)) + 18
    pitch = width + 24
    centres = {v: (x * pitch, MARGIN + y * ROW) for v, (x, y) in places.items()}
    reach = {v: MARGIN + width / 2 * (v < len(names)) for v in centres}
    left = min(x - reach[v] for v, (x, _) in centres.items())
    centres = {v: (x - left, y) for v, (x, y) in centres.items()}

    boxes = []
    for name, (label, type) in zip(names, texts):
        (x, y), value = centres[numbers[name]], values[name]
        classes = value.role + " failing" * (name == marked) + " cut" * (name in cut)
        boxes.append(Box(round(x - width / 2), round(y), label, type, value.hint, classes))
    return Drawing(
        width=round(max(x + reach[v] for v, (x, _) in centres.items())),
        height=max(box.y for box in boxes) + BOX_HEIGHT + MARGIN,
        box_width=width,
        boxes=boxes,
        arrows="".join(_arrow([centres[v] for v in route], width) for route in sorted(routes)),
        total=len(values),
        is_marked=marked in numbers,
    )
