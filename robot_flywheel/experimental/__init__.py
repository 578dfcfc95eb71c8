"""Methods that work, and have not been shown to help. The loop runs without this folder."""
