"""The one training loop: Muon and AdamW, a cosine schedule, and a checkpoint to resume from."""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from ai_core.geometry.arrays import Array
from ai_core.threads import cores

Draw = Callable[[np.random.Generator], Sequence[Array]]  # one batch, which takes no network to make
Loss = Callable[..., Tensor]  # the network's, on what a `Draw` gave; or with none, on what it draws from a generator
Report = Callable[[int, int, float], None]  # steps done, steps in all, recent mean loss
Progress = Callable[[str, int, int, float | None], None]  # the same after a stage's name; not all have a loss
_SAVE_EVERY = 100
_MOST_DRAWING = 8  # processes
_FAST_LAYOUTS = {4: torch.channels_last, 5: torch.channels_last_3d}  # about three times faster on a CPU
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
# Where it has to be emulated, it is many times slower than float32.
_HAS_BFLOAT16 = DEVICE.type == "cuda" or any(
    has for name, has in torch.cpu.get_capabilities().items() if "bf16" in name
)


def batch(arrays: list[Array]) -> Tensor:
    return torch.from_numpy(np.stack(arrays).astype(np.float32)).to(DEVICE)


def load_weights(network: nn.Module, checkpoint: Path) -> int:
    """Load a checkpoint into the network and return the steps behind it."""
    state = load_file(checkpoint)
    steps = int(state.pop("steps"))
    network.load_state_dict(state)
    return steps


def _as_matrix(weight: Tensor) -> Tensor:
    """A convolution's weights, one row per filter. In the fast layouts this is a view."""
    return weight.movedim(1, -1).view(len(weight), -1) if weight.dim() in _FAST_LAYOUTS else weight.flatten(1)


@dataclass(frozen=True)
class _Batches(Dataset):
    draw: Draw

    def __getitem__(self, index: int) -> list[Tensor]:
        return [torch.from_numpy(each) for each in self.draw(np.random.default_rng(index))]


def _arguments(draw: Draw | None, steps: range) -> Iterator[Sequence[Tensor | np.random.Generator]]:
    """The loss's, at each step. A GPU would wait for its batches, so forked processes draw them ahead."""
    if draw is None:
        yield from ([np.random.default_rng(step)] for step in steps)
        return
    ahead = DEVICE.type == "cuda" and sys.platform == "linux"
    workers = min(cores() - 1, _MOST_DRAWING) if ahead else 0
    context = "fork" if workers else None
    for drawn in DataLoader(
        _Batches(draw), None, sampler=steps, num_workers=workers, pin_memory=ahead, multiprocessing_context=context
    ):
        yield [each.to(DEVICE, non_blocking=True) for each in drawn]


def fit(
    network: nn.Module,
    loss: Loss,
    steps: int,
    rate: float,
    checkpoint: Path,
    report: Report,
    tuning: bool = False,
    draw: Draw | None = None,
) -> nn.Module:
    """Train until `checkpoint` has `steps` behind it. A resumed run warms its optimisers up afresh.

    `tuning` keeps the normalisation statistics that the network came with.
    """
    first = load_weights(network, checkpoint) if checkpoint.exists() else 0
    for weight in network.to(DEVICE).train().parameters():
        if weight.dim() in _FAST_LAYOUTS:
            weight.data = weight.data.contiguous(memory_format=_FAST_LAYOUTS[weight.dim()])
    # Muon learns faster than AdamW, but suits only the large matrices.
    large = {
        w: _as_matrix(w.data)
        for w in network.parameters()
        if w.dim() > 1 and min(len(w), w.shape[1]) >= 16 and w.numel() > 4000
    }
    small = [weight for weight in network.parameters() if weight not in large]
    optimisers: list[torch.optim.Optimizer] = [
        torch.optim.AdamW(small, rate, (0.9, 0.98), weight_decay=0.03, fused=True)
    ]
    if large:
        optimisers.append(torch.optim.Muon(large.values(), rate, 0.03, adjust_lr_fn="match_rms_adamw"))
    recent = []
    torch.backends.cudnn.benchmark = draw is not None  # those batches all have one shape
    for step, arguments in enumerate(_arguments(draw, range(first, steps)), first):
        if tuning or step > 0.8 * steps:
            network.eval()  # batches are small: finish with the normalisation statistics that inference will use
        warmth = min((step - first + 1) / 40, 1)
        with torch.autocast(DEVICE.type, torch.bfloat16, enabled=_HAS_BFLOAT16):
            value = loss(*arguments)
        network.zero_grad()
        value.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        for weight, matrix in large.items():
            matrix.grad = None if weight.grad is None else _as_matrix(weight.grad)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate * warmth * (0.01 + 0.99 * np.cos(np.pi / 2 * step / steps) ** 2)
            optimiser.step()
        recent.append(value.detach())
        if (step + 1) % _SAVE_EVERY == 0 or step + 1 == steps:
            state = {name: tensor.contiguous() for name, tensor in network.state_dict().items()}
            partial = checkpoint.with_suffix(".partial")
            save_file({**state, "steps": torch.tensor(step + 1)}, partial)
            partial.replace(checkpoint)
            report(step + 1, steps, float(torch.stack(recent).mean()))
            recent.clear()
    return network.eval()
