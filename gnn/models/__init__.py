"""The interface of a model, and the neural models: `hybrid`, and the study's in `graph`."""
