"""Fuzzing a user's own kernel: its calls, their minimising, and its tests."""
