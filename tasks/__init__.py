"""One stage a file: load, call the domain, store."""
