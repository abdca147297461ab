"""What models read from nodes: categories, text, activity and positions."""
