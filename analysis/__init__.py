"""For analysts: the atlas, the kit for Neo4j Browser, and the questions' vectors."""
