"""The one training loop: AdamW, a cosine schedule, and a checkpoint to resume from."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from ai_core.geometry.arrays import Array

Loss = Callable[[np.random.Generator], Tensor]  # draws a batch and returns the network's loss on it
Report = Callable[[int, int, float], None]  # steps done, steps in all, recent mean loss
_SAVE_EVERY = 100
_FAST_LAYOUTS = {4: torch.channels_last, 5: torch.channels_last_3d}  # about three times faster on a CPU
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def batch(arrays: list[Array]) -> Tensor:
    return torch.from_numpy(np.stack(arrays).astype(np.float32)).to(DEVICE)


def load_weights(network: nn.Module, checkpoint: Path) -> int:
    """Load a checkpoint into the network and return the steps behind it."""
    state = load_file(checkpoint)
    steps = int(state.pop("steps"))
    network.load_state_dict(state)
    return steps


def fit(network: nn.Module, loss: Loss, steps: int, rate: float, checkpoint: Path, report: Report) -> nn.Module:
    """Train until `checkpoint` has `steps` behind it. A resumed run warms its optimiser up afresh."""
    first = load_weights(network, checkpoint) if checkpoint.exists() else 0
    for weight in network.to(DEVICE).train().parameters():
        if weight.dim() in _FAST_LAYOUTS:
            weight.data = weight.data.contiguous(memory_format=_FAST_LAYOUTS[weight.dim()])
    optimiser = torch.optim.AdamW(network.parameters(), rate, betas=(0.9, 0.98), weight_decay=0.03, fused=True)
    recent = []
    for step in range(first, steps):
        if step > 0.8 * steps:
            network.eval()  # batches are small: finish with the normalisation statistics that inference will use
        warmth = min((step - first + 1) / 40, 1)
        optimiser.param_groups[0]["lr"] = rate * warmth * (0.01 + 0.99 * np.cos(np.pi / 2 * step / steps) ** 2)
        with torch.autocast(DEVICE.type, torch.bfloat16):
            value = loss(np.random.default_rng(step))
        optimiser.zero_grad()
        value.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        optimiser.step()
        recent.append(value.item())
        if (step + 1) % _SAVE_EVERY == 0 or step + 1 == steps:
            state = {name: tensor.contiguous() for name, tensor in network.state_dict().items()}
            partial = checkpoint.with_suffix(".partial")
            save_file({**state, "steps": torch.tensor(step + 1)}, partial)
            partial.replace(checkpoint)
            report(step + 1, steps, float(np.mean(recent)))
            recent.clear()
    return network.eval()
