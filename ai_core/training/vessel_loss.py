"""What the vessel network learns from."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from ai_core.geometry.arrays import Array
from ai_core.networks.vessel_net import VesselNet
from ai_core.training.loop import batch
from ai_core.training.samples import TARGET_SCALES, VesselPatch

_CROP = 48
_BATCH = 4


def _augmented(rng: np.random.Generator, patch: VesselPatch) -> Array:
    """A crop, mirrored and turned so that the network learns shape rather than place. Slices stay slices."""
    crop = tuple(slice(start, start + _CROP) for start in rng.integers(0, len(patch.brightness) - _CROP + 1, 3))
    both = np.empty((5, _CROP, _CROP, _CROP), np.float32)
    turned = np.flip(both, tuple(1 + np.flatnonzero(rng.random(3) < 0.5))).transpose(0, 1, *(2 + rng.permutation(2)))
    turned[0], turned[1:] = patch.brightness[crop], patch.targets[:, *crop]
    both *= np.array([rng.uniform(0.85, 1.15), *np.reciprocal(TARGET_SCALES, dtype="f")], "f")[:, None, None, None]
    both[0] += rng.normal(0, 0.04)
    return both


def vessel_loss(network: VesselNet, patches: Sequence[VesselPatch], rng: np.random.Generator) -> Tensor:
    cubes = batch([_augmented(rng, patches[i]) for i in rng.integers(len(patches), size=_BATCH)])
    # Laid out as the network's head gives them, which saves rearranging every gradient.
    cells = cubes.unflatten(4, (-1, 2)).unflatten(3, (-1, 2)).unflatten(2, (-1, 2)).permute(1, 0, 2, 4, 6, 3, 5, 7)
    artery, vein, radius, weight = cells[1:].reshape(4, -1, 8)
    out = network.cells(cubes[:, :1].contiguous(memory_format=torch.channels_last_3d)).movedim(1, -1).flatten(0, 3)
    to_artery, to_vein, to_radius = (part.float() for part in out.split([8, 8, 1], dim=1))
    on_artery = artery * weight
    off_mm = ((to_radius - radius).abs() * on_artery).sum() / (on_artery.sum() + 100)
    return _ridge_loss(to_artery, artery, weight) + 0.3 * _ridge_loss(to_vein, vein, weight) + 0.5 * off_mm


def _ridge_loss(logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    found = torch.sigmoid(logits)
    misfit = (weight * (found - target) ** 2).sum() / ((weight * (found * found + target * target)).sum() + 5)
    return 30 * binary_cross_entropy_with_logits(logits, target, weight) + misfit
