"""A model's life: made by name, trained for publishing, saved and loaded."""
