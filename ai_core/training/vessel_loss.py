"""What the vessel network learns from."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from ai_core.geometry.arrays import Array
from ai_core.networks.vessel_net import VesselNet
from ai_core.training.loop import batch
from ai_core.training.samples import VesselPatch

_CROP = 48
_BATCH = 4


def _augmented(rng: np.random.Generator, patch: VesselPatch) -> Array:
    """A crop in any of the cube's 48 orientations, so that the network learns shape rather than place."""
    crop = tuple(slice(start, start + _CROP) for start in rng.integers(0, len(patch.brightness) - _CROP + 1, 3))
    brightness = patch.brightness[crop].astype(np.float32) * rng.uniform(0.85, 1.15) + rng.normal(0, 0.04)
    both = np.concatenate([brightness[None], patch.targets[:, *crop] / np.float32(255)])
    return np.flip(both, tuple(1 + np.flatnonzero(rng.random(3) < 0.5))).transpose(0, *(1 + rng.permutation(3)))


def vessel_loss(network: VesselNet, patches: Sequence[VesselPatch], rng: np.random.Generator) -> Tensor:
    cubes = batch([_augmented(rng, patches[i]) for i in rng.integers(len(patches), size=_BATCH)])
    targets, known = cubes[:, 1:3], 1 - cubes[:, 3:]
    logits = network(cubes[:, :1].contiguous(memory_format=torch.channels_last_3d)).float().contiguous()
    entropy = (binary_cross_entropy_with_logits(logits, targets, reduction="none") * known).mean((0, 2, 3, 4))
    found = torch.sigmoid(logits) * known
    overlap = 2 * (found * targets).sum((0, 2, 3, 4)) / ((found * found + targets * targets).sum((0, 2, 3, 4)) + 5)
    both = 30 * entropy + 1 - overlap
    return both[0] + 0.3 * both[1]
