import os

__version__ = "0.2.0"

# From 1.29, onnxruntime reports to its maker from a thread that can abort the program as it exits.
# It reads this once, when it is first imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
