"""What the author of each sort of kernel states about it, as arguments of `shapefuzz.kernel`."""

import torch
import torch.nn.functional as F

DTYPES = ["float32", "float16", "bfloat16"]
RMS_EPS = 1e-6
LAYER_EPS = 1e-5
ROWS = {"rows": (1, 512), "n": (1, 8192)}
HEADS = {"batch": (1, 4), "heads": (1, 8), "d": (1, 128)}

SOFTMAX = {
    "reference": lambda x: torch.softmax(x, -1),
    "inputs": {"x": "rows n"},
    "dtypes": DTYPES,
    "dims": ROWS,
}
RMS_NORM = {
    "reference": lambda x, w: F.rms_norm(x, w.shape, w, RMS_EPS),
    "inputs": {"x": "rows n", "w": "n"},
    "dtypes": DTYPES,
    "dims": ROWS,
}
LAYER_NORM = {
    "reference": lambda x, w, b: F.layer_norm(x, w.shape, w, b, LAYER_EPS),
    "inputs": {"x": "rows n", "w": "n", "b": "n"},
    "dtypes": DTYPES,
    "dims": ROWS,
}
MATMUL = {
    "reference": lambda a, b: a @ b,
    "inputs": {"a": "m k", "b": "k n"},
    "dtypes": DTYPES,
    "dims": {"m": (1, 512), "n": (1, 512), "k": (1, 1024)},
}
ATTENTION = {
    "reference": lambda q, k, v: F.scaled_dot_product_attention(q, k, v),
    "inputs": {"q": "batch heads queries d", "k": "batch heads keys d", "v": "batch heads keys d"},
    "dtypes": DTYPES,
    "dims": {**HEADS, "queries": (1, 512), "keys": (1, 512)},
}
CAUSAL_ATTENTION = {
    "reference": lambda q, k, v: F.scaled_dot_product_attention(q, k, v, is_causal=True),
    "inputs": {"q": "batch heads seq d", "k": "batch heads seq d", "v": "batch heads seq d"},
    "dtypes": DTYPES,
    "dims": {**HEADS, "seq": (1, 512)},
}
