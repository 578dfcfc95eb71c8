"""Checks on a cell. Each returns a sentence if it passes, or raises `CheckFailed`."""
