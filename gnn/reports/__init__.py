"""Results as one HTML page that needs no network, and as CSV files."""
