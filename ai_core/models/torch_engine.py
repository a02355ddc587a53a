"""Runs a bundle's networks with torch."""

import torch

from ai_core.geometry.arrays import Array
from ai_core.models.bundle import Bundle, Network
from ai_core.models.engine import AT_ONCE_ON_CUDA, Engine, no_cuda
from ai_core.networks.designs import DESIGNS, restored


class TorchEngine(Engine):
    def __init__(self, bundle: Bundle, device: str = "auto") -> None:
        super().__init__(device)
        self.device = "cuda" if device != "cpu" and torch.cuda.is_available() else "cpu"
        if device == "cuda" and self.device != "cuda":
            raise no_cuda("torch", "install a build of torch for CUDA")
        if self.device == "cuda":
            self.at_once = AT_ONCE_ON_CUDA
            # cuDNN plans anew for each length of vessel, which takes far longer than these networks do.
            torch.backends.cudnn.enabled = False
        self._networks = {kind: restored(DESIGNS[kind](), kind, bundle).to(self.device).eval() for kind in Network}

    def _outputs(self, network: Network, inputs: Array) -> list[Array]:
        with torch.inference_mode():
            outputs = self._networks[network](torch.from_numpy(inputs).to(self.device))
            return [each.cpu().numpy() for each in (outputs if isinstance(outputs, tuple) else [outputs])]
