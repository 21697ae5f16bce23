"""Its table of ops is torch's, and is surveyed there. Its bugs are in regressions/cases."""

from known_bugs import Library

LIBRARY = Library(surveyed=(), environment="onnx-tools")
