"""`flywheel labels`: label files read with no project."""
