"""Comparing two policies on any sheet of trials, with no project."""
