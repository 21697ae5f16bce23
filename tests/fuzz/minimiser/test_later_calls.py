"""A failure that needs a later call still gets smaller."""

from driving import case, node, tensor

from shapefuzz.fuzz.minimiser.search import minimise


def test_a_later_call_follows_the_sizes_and_dtype_of_the_first():
    def x(**more):
        return tensor("x", "float64", [6, 5], fill={"cycle": [1.5, 2, 3]}, **more)

    def needs_other_strides(tried):
        later = [x for call in tried.calls for x in call.inputs]
        return any(x.layout.order and min(x.shape) > 1 for x in later)

    calls = [{"inputs": [x(layout={"order": [1, 0]})]}]
    small = minimise(case([x()], [node("y", "neg", "x")], calls=calls), needs_other_strides)
    [[first], [later]] = small.inputs, small.calls[0].inputs
    assert (first.dtype.name, first.shape) == ("float32", (2, 2))
    assert (later.type, later.layout.order) == (first.type, (1, 0))
