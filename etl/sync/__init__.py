"""Keeping the graph equal to the tables."""
