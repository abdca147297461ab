"""Experts by what they know: which works Postgres has, whose they are, and who may be asked."""
