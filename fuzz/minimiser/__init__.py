"""Shrinks a failing case, knowing nothing but whether a candidate still fails."""
