import os
import subprocess
import sys


def test_onnx_runtime_starts_no_telemetry(tmp_path):
    """With telemetry on, it leaves a device id and a queue of events in the user's cache."""
    environment = {key: value for key, value in os.environ.items() if key not in ("ORT_DISABLE_TELEMETRY", "CI")}
    environment |= {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    subprocess.run([sys.executable, "-c", "import ai_core.models.onnx_engine"], env=environment, check=True)
    assert list(tmp_path.rglob("Microsoft")) == []
