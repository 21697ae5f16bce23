"""What the builder refuses to read."""

import pytest

from shapefuzz.engine.choices import Seeded
from shapefuzz.engine.numerics.dtypes import FLOAT32
from shapefuzz.engine.ops.draft import Redraw
from shapefuzz.fuzz.generator.builder import Builder
from shapefuzz.fuzz.generator.profile import Profile


def test_a_small_result_of_too_much_work_is_redrawn_and_not_computed():
    b = Builder(Seeded(1), Profile())
    rows, columns = (b.input(FLOAT32, shape, [1.0]) for shape in [(20, 20_000), (20_000, 20)])
    with pytest.raises(Redraw):
        b.apply("matmul", [rows, columns])
