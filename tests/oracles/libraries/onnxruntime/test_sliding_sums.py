import pytest
from driving import tensor
from library_checks import one_node


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_an_infinity_may_stay_in_the_sliding_sum_of_lrn(on, dtype):
    x = tensor("x", dtype, [1, 2, 1, 1], ["inf", 0])
    lrn = one_node("local_response_norm", x, size=1, alpha=1, beta=1, bias=1)
    assert on("onnxruntime").check([lrn])[0].kind == "agree"
