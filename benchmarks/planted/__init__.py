"""Faults planted in real torch, to measure what shapefuzz detects. None is a bug in torch."""
