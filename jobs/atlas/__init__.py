"""For analysts: the atlas of communities, and the kit for Neo4j Browser."""
