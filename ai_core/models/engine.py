"""Runs a bundle's networks with ONNX Runtime."""

import ctypes
import sys
from collections.abc import Mapping

import numpy as np
import onnxruntime

from ai_core.errors import UnsuitableInput
from ai_core.geometry.arrays import Array
from ai_core.models.bundle import Network

_CUDA, _CPU = "CUDAExecutionProvider", "CPUExecutionProvider"


def _cuda_is_installed() -> bool:
    """Whether to try CUDA at all. Without a driver, trying only prints errors."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return _CUDA in onnxruntime.get_available_providers()


class Engine:
    """`device` is "auto", "cpu" or "cuda". Afterwards `self.device` says what the live sessions really use."""

    def __init__(self, graphs: Mapping[Network, bytes], device: str = "auto") -> None:
        if device not in ("auto", "cpu", "cuda"):
            raise ValueError(f"device must be auto, cpu or cuda, not {device!r}")
        providers = [_CPU]
        if device != "cpu" and _cuda_is_installed():
            onnxruntime.preload_dlls()
            providers.insert(0, _CUDA)
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # other stages need the cores
        try:
            self._sessions = {name: onnxruntime.InferenceSession(g, options, providers) for name, g in graphs.items()}
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise UnsuitableInput("bad_model", f"ONNX Runtime cannot load the bundle's networks: {error}") from error
        for session in self._sessions.values():
            session.disable_fallback()
        self.device = "cuda" if all(s.get_providers()[0] == _CUDA for s in self._sessions.values()) else "cpu"
        if device == "cuda" and self.device != "cuda":
            raise UnsuitableInput(
                "no_cuda",
                'The device is "cuda", but ONNX Runtime cannot use it. '
                'Check the NVIDIA driver and install the extra "cuda", or set the device to "auto".',
            )

    def run(self, network: Network, inputs: Array) -> list[Array]:
        outputs = self._sessions[network].run(None, {"input": np.ascontiguousarray(inputs, np.float32)})
        if not all(np.isfinite(output).all() for output in outputs):  # NaN compares as "no finding"
            raise FloatingPointError(f"the {network} network gave values that are not finite")
        return outputs
