"""Findings, their scopes and reproducers, stored cases, and the pytest plugin."""
