"""What models read from nodes: categories and text."""
