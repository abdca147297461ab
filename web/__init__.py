"""All that speaks HTTP. A route parses its request, calls one of the rooms below, and returns."""
