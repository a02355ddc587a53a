"""What the vessel network learns from."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from ai_core.geometry.arrays import Array
from ai_core.networks.vessel_net import VesselNet
from ai_core.training.samples import TARGET_SCALES, VesselPatch

VESSEL_BATCH = 4
_CROP = 48


def vessel_batch(patches: Sequence[VesselPatch], size: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """Crops, mirrored and turned so that the network learns shape rather than place; and a gain and offset for each."""
    brightness, targets = np.empty((size, 1, *[_CROP] * 3), np.float16), np.empty((size, 4, *[_CROP] * 3), np.uint8)
    for number, patch in enumerate(patches[i] for i in rng.integers(len(patches), size=size)):
        crop = tuple(slice(start, start + _CROP) for start in rng.integers(0, len(patch.brightness) - _CROP + 1, 3))
        mirrored, turned = 1 + np.flatnonzero(rng.random(3) < 0.5), 2 + rng.permutation(2)  # slices stay slices
        for into, cube in ((brightness, patch.brightness[None]), (targets, patch.targets)):
            into[number] = np.flip(cube[:, *crop], tuple(mirrored.tolist())).transpose(0, 1, *turned)
    return brightness, targets, np.array([rng.uniform(0.85, 1.15, size), rng.normal(0, 0.04, size)], np.float32)


def vessel_loss(network: VesselNet, brightness: Tensor, targets: Tensor, lighting: Tensor) -> Tensor:
    gain, offset = lighting[..., None, None, None, None]
    image = (brightness.float() * gain + offset).contiguous(memory_format=torch.channels_last_3d)
    # Laid out as the network's head gives them, which saves rearranging every gradient.
    cells = targets.unflatten(4, (-1, 2)).unflatten(3, (-1, 2)).unflatten(2, (-1, 2)).permute(1, 0, 2, 4, 6, 3, 5, 7)
    artery, vein, radius, weight = map(torch.div, cells.reshape(4, -1, 8), TARGET_SCALES, strict=True)
    out = network.cells(image).movedim(1, -1).flatten(0, 3)
    to_artery, to_vein, to_radius = (part.float() for part in out.split([8, 8, 1], dim=1))
    on_artery = artery * weight
    off_mm = ((to_radius - radius).abs() * on_artery).sum() / (on_artery.sum() + 100)
    return _ridge_loss(to_artery, artery, weight) + 0.3 * _ridge_loss(to_vein, vein, weight) + 0.5 * off_mm


def _ridge_loss(logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    found = torch.sigmoid(logits)
    misfit = (weight * (found - target) ** 2).sum() / ((weight * (found * found + target * target)).sum() + 5)
    return 30 * binary_cross_entropy_with_logits(logits, target, weight) + misfit
