"""What `flywheel init` starts a user's cell from."""
