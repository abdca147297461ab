"""Moving data: into Postgres, on to Neo4j, out to snapshots, and lists back into the graph."""
