"""JAX 0.12.2."""

from known_bugs import Library

LIBRARY = Library(surveyed=(), cases=1, agreeing=1)
