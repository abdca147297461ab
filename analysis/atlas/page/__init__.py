"""The atlas as one HTML file that needs no network."""
