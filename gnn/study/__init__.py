"""Models side by side on one snapshot: an evaluation, and the study's experiments."""
