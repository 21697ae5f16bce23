"""A differential fuzzer and regression harness for tensor libraries."""

__version__ = "0.1.0"
