"""From scores to lists and routes, in the same way for every model."""
