"""The site's health: one look, shown by `mednet status`, /healthz and /metrics."""
