"""What is an episode, and how is one read and written?

To add a file format for recordings, subclass `Reader` (or `FileReader`, for one file a recording)
from reader.py, and add it to `READERS` in formats.py. `inspect`, `triage`, `init --from`, `ingest`
and the inbox then accept it, with the same sidecars and integrity checks as every other format.
"""
