"""The `flywheel` command: parse, call, print."""
