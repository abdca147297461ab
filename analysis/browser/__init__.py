"""Neo4j Browser with the kit loaded."""
