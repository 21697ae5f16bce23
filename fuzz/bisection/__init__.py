"""Narrows a failure down to a node and a stage, to a release, or to a commit."""
