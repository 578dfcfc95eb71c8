"""Choosing the episodes that are worth a person's time."""
