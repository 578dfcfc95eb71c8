"""The demo and experiments on the stand-in site."""
