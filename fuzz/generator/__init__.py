"""Builds valid graphs at the edges of shape, from a stream of choices."""
