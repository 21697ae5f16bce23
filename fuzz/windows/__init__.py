"""Fuzzing the parts of a model that is too deep or too large to judge whole."""
