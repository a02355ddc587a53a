"""Runs a bundle's networks with ONNX Runtime."""

import ctypes
import sys
from collections.abc import Mapping

import onnxruntime

from ai_core.errors import UnsuitableInput
from ai_core.geometry.arrays import Array
from ai_core.models.bundle import Network
from ai_core.models.engine import AT_ONCE_ON_CUDA, Engine, no_cuda

_CUDA, _CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
_CUDA_OPTIONS = {
    "cudnn_conv_algo_search": "HEURISTIC",  # the default tries every algorithm for each new length of vessel
    "use_tf32": "0",  # its rounding would let findings depend on the device
}


def _cuda_is_installed() -> bool:
    """Whether to try CUDA at all. Without a driver, trying only prints errors."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return _CUDA in onnxruntime.get_available_providers()


class OnnxEngine(Engine):
    """Each run takes one core. Runs side by side are faster than ONNX Runtime's own threads."""

    def __init__(self, graphs: Mapping[Network, bytes], device: str = "auto") -> None:
        super().__init__(device)
        providers: list[str | tuple[str, dict[str, str]]] = [_CPU]
        if device != "cpu" and _cuda_is_installed():
            onnxruntime.preload_dlls()
            providers.insert(0, (_CUDA, _CUDA_OPTIONS))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        try:
            self._sessions = {name: onnxruntime.InferenceSession(g, options, providers) for name, g in graphs.items()}
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise UnsuitableInput("bad_model", f"ONNX Runtime cannot load the bundle's networks: {error}") from error
        for session in self._sessions.values():
            session.disable_fallback()
        self.device = "cuda" if all(s.get_providers()[0] == _CUDA for s in self._sessions.values()) else "cpu"
        if device == "cuda" and self.device != "cuda":
            raise no_cuda("ONNX Runtime", 'install the extra "cuda"')
        self.at_once = AT_ONCE_ON_CUDA if self.device == "cuda" else 1
        self.unbatched = frozenset(name for name, each in self._sessions.items() if each.get_inputs()[0].shape[0] == 1)

    def _outputs(self, network: Network, inputs: Array) -> list[Array]:
        return self._sessions[network].run(None, {"input": inputs})
