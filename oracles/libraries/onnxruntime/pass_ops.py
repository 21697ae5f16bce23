"""The ops in the patterns of ONNX Runtime's passes, for `--touching`.

A pass that is not here gets every op: it matches too many, or a pattern that only a whole layer
makes. A test checks that each of these fires in the cases that it selects.
"""

PASS_OPS = {
    "ConvBNFusion": "Conv BatchNormalization",
    "ConvAddFusion": "Conv Add",
    "ConvMulFusion": "Conv Mul",
    "ConvActivationFusion": "Conv Relu Sigmoid Tanh LeakyRelu Clip HardSigmoid",
    "Pad_Fusion": "Pad Cast Conv MaxPool AveragePool",
    "FuseReluClip": "Relu Clip",
    "NoopElimination": "Add Sub Mul Div",
    "NotWhereFusion": "Not Where",
    "MatMulAddFusion": "MatMul Add",
    "MatMulScaleFusion": "MatMul Mul Div",
    "MatmulTransposeFusion": "MatMul Transpose Cast",
    "GemmTransposeFusion": "Gemm Transpose MatMul Add",
    "QuickGeluFusion": "Mul Sigmoid",
}
