"""Planted faults in ops that public networks use, which show only at the sizes that those have."""

from planted.planting import fault


@fault("tail", "_softmax")
def softmax_of_long_row_omits_last(real, x, axis, half_to_float):
    """In a row of 32 or more, the last element is left out of the sum."""
    result = real(x, axis, half_to_float)
    if x.dim() and x.size(axis) >= 32:
        return result / (1 - result.narrow(axis, -1, 1))
    return result


@fault("tail", "convolution")
def wide_convolution_omits_last_channel(real, x, weight, *rest):
    """Of 256 input channels or more, the last adds nothing."""
    if x.size(1) >= 256:
        x = x.clone()
        x[:, -1] = 0
    return real(x, weight, *rest)
