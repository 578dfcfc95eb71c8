"""A cycle's report, one section a file."""
