"""Arrays in, an Analysis out. Positions are patient LPS millimetres."""

import os

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # ONNX Runtime would report to Microsoft; it reads this on import
