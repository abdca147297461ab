"""The HTTP API for apps."""
