"""The files that annotators receive."""
