"""Running a bundle's graphs in ONNX Runtime."""

import os

# Unless this is set before it is imported, ONNX Runtime reports on its use to Microsoft.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
