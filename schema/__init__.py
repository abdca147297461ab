"""What is stored: the Postgres tables, the graph, and the Cypher that apps and analysts use."""
