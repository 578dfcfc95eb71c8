"""Recordings in HDF5, as ALOHA and robomimic lay them out."""
