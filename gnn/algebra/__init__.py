"""Linear algebra on sparse matrices, which knows nothing of doctors or questions."""
