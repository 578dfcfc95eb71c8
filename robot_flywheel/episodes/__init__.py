"""Episodes, policies and the files that carry them."""
