"""The interface of a model, the models by name, and their format on disk."""
