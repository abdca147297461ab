"""All that speaks HTTP. A route parses its request, calls `serving`, `analysis` or `store`, and returns."""
