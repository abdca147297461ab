"""Refresh, update and rollback: from the graph to published lists."""
