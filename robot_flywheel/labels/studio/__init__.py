"""Label Studio: tasks out, annotations in."""
