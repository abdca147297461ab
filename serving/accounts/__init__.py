"""A doctor's account: a copy of it, a merge with another, and its erasure."""
