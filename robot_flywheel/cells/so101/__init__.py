"""The SO-101 arm, carrying a cube over a fence."""
