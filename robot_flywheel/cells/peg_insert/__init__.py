"""A peg, a compliant wrist and a socket that the camera cannot place well enough."""
