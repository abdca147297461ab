"""What a team would use instead of a GNN, behind the same interface."""
