"""A package, so that its tests share one server, which stops before any other test empties the site."""
