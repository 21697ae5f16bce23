"""Findings, their signatures and reproducers, stored cases, and the pytest plugin."""
