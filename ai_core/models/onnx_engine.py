"""Runs a bundle's networks with ONNX Runtime."""

import ctypes
import sys
from collections.abc import Mapping

import onnxruntime

from ai_core.errors import UnsuitableInput
from ai_core.geometry.arrays import Array
from ai_core.models.bundle import Network
from ai_core.models.engine import Engine, no_cuda

_CUDA, _CPU = "CUDAExecutionProvider", "CPUExecutionProvider"


def _cuda_is_installed() -> bool:
    """Whether to try CUDA at all. Without a driver, trying only prints errors."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return _CUDA in onnxruntime.get_available_providers()


class OnnxEngine(Engine):
    """With `threads` at 0 it uses every core."""

    def __init__(self, graphs: Mapping[Network, bytes], device: str = "auto", threads: int = 0) -> None:
        super().__init__(device)
        providers = [_CPU]
        if device != "cpu" and _cuda_is_installed():
            onnxruntime.preload_dlls()
            providers.insert(0, _CUDA)
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # other stages need the cores
        if threads:
            options.intra_op_num_threads = threads
        try:
            self._sessions = {name: onnxruntime.InferenceSession(g, options, providers) for name, g in graphs.items()}
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise UnsuitableInput("bad_model", f"ONNX Runtime cannot load the bundle's networks: {error}") from error
        for session in self._sessions.values():
            session.disable_fallback()
        self.device = "cuda" if all(s.get_providers()[0] == _CUDA for s in self._sessions.values()) else "cpu"
        if device == "cuda" and self.device != "cuda":
            raise no_cuda("ONNX Runtime", 'install the extra "cuda"')

    def _outputs(self, network: Network, inputs: Array) -> list[Array]:
        return self._sessions[network].run(None, {"input": inputs})
