"""The built-in cells."""
