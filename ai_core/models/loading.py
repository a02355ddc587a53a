"""Chooses the engine, and imports only that one."""

from importlib.util import find_spec

from ai_core.errors import UnsuitableInput
from ai_core.models.bundle import Bundle
from ai_core.models.engine import Engine


def load_engine(bundle: Bundle, device: str = "auto", engine: str = "onnx") -> Engine:
    if engine == "onnx":
        from ai_core.models.onnx_engine import OnnxEngine

        return OnnxEngine(bundle.graphs, device)
    if engine != "torch":
        raise ValueError(f"engine must be onnx or torch, not {engine!r}")
    if missing := [name for name in ("torch", "safetensors") if not find_spec(name)]:
        message = f'The engine "torch" needs {" and ".join(missing)}: install the extra "train".'
        raise UnsuitableInput("no_torch", message)
    from ai_core.models.torch_engine import TorchEngine

    return TorchEngine(bundle, device)
