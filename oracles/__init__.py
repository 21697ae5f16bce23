"""Runs a case on a real library, in a worker process, and judges the answer."""
