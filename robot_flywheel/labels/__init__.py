"""What people say about episodes, and the files they say it in."""
