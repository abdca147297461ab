"""Local Postgres and Neo4j under a home. A server whose URL is set is the user's own, and is left alone."""

from .control import browser_url, neo4j_stopped, start_servers, stop_servers

__all__ = ["browser_url", "neo4j_stopped", "start_servers", "stop_servers"]
