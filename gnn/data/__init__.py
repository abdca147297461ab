"""The data that models read and write. Importing it does not load torch."""
