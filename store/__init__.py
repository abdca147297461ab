"""One deployment: its settings, connections, locks, runs, releases, saved models and local servers."""
