"""Learned control from simulation to robots. docs/stability.md names the public surface."""

import os

# Otherwise onnxruntime keeps an identifier of this computer and reports to Microsoft, from threads inside the
# policy's process. It reads the variable once, as it is imported, and its API comes too late for the first report.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
