"""Counts the kernels that the usual test flags: `torch.testing.assert_close` on one shape.

    python benchmarks/kernels/assert_close.py

Shapes are round, values come from randn, and tolerances are the defaults. A kernel is compared with
torch in the same dtype, and also with torch in float64, rounded to that dtype.
"""

import correct
import planted
import torch
import torch.nn.functional as F

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
ROWS, ROW, HEADS = (64, 4096), (4096,), (2, 4, 256, 64)
TESTS = {
    "softmax": (lambda x: x.softmax(-1), [ROWS]),
    "rms_norm": (lambda x, w: F.rms_norm(x, ROW, w, 1e-6), [ROWS, ROW]),
    "layer_norm": (lambda x, w, b: F.layer_norm(x, ROW, w, b, 1e-5), [ROWS, ROW, ROW]),
    "matmul": (torch.matmul, [(256, 256), (256, 256)]),
    "attention": (F.scaled_dot_product_attention, [HEADS] * 3),
    "causal_attention": (
        lambda q, k, v: F.scaled_dot_product_attention(q, k, v, is_causal=True),
        [HEADS] * 3,
    ),
}


def kernels_in(module):
    """Each kernel of the module, with the name of its test."""
    for name, kernel in vars(module).items():
        for test in filter(name.startswith, TESTS):
            yield name, kernel, test


def is_flagged(kernel, test, dtype, reference_dtype):
    reference, shapes = TESTS[test]
    torch.manual_seed(0)
    inputs = [torch.randn(shape).to(dtype) for shape in shapes]
    actual = kernel(*inputs)
    expected = reference(*(x.to(reference_dtype) for x in inputs)).to(dtype)
    try:
        torch.testing.assert_close(actual, expected)
    except AssertionError:
        return True
    return False


def flagged(module, dtype, reference_dtype):
    """The test of each flagged kernel, by the kernel's name."""
    return {
        name: test
        for name, kernel, test in kernels_in(module)
        if is_flagged(kernel, test, dtype, reference_dtype)
    }


def print_row(reference, dtype, caught, told_apart, alarms):
    alarms = ", ".join(sorted(alarms)) or "none"
    print(f"| {reference} | {dtype} | {len(caught)} | {len(told_apart)} | {alarms} |")


def main():
    wrong, right = (len(list(kernels_in(module))) for module in (planted, correct))
    print(
        f"| Reference | Dtype | Planted flagged, of {wrong} | Of those, the correct one passes "
        f"| Correct flagged, of {right} |\n|---|---|--:|--:|---|"
    )
    for reference, wide in (("same dtype", None), ("float64", torch.float64)):
        rows = []
        for dtype in DTYPES:
            caught, alarms = (flagged(m, dtype, wide or dtype) for m in (planted, correct))
            told_apart = {name for name, test in caught.items() if test not in alarms}
            rows.append((caught, told_apart, alarms))
            print_row(reference, str(dtype).removeprefix("torch."), *rows[-1])
        print_row(reference, "any", *(set().union(*column) for column in zip(*rows)))


if __name__ == "__main__":
    main()
