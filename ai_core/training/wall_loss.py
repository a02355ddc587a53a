"""What the wall network learns from."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, max_pool1d, smooth_l1_loss

from ai_core.findings.plaque import LOW_ATTENUATION_FROM_MM2
from ai_core.geometry.arrays import Array
from ai_core.geometry.mpr import VesselView
from ai_core.grading.inputs import wall_input
from ai_core.networks.wall_net import WallNet
from ai_core.training.augmentation import varied
from ai_core.training.samples import LabelledView


def _misfit(output: Tensor, target: Tensor, beta: float) -> Tensor:
    return smooth_l1_loss(output, target, reduction="none", beta=beta)


def _surprise(logits: Tensor, target: Tensor) -> Tensor:
    return binary_cross_entropy_with_logits(logits, target.float(), reduction="none")


def wall_batch(samples: Sequence[LabelledView], size: int, rng: np.random.Generator) -> tuple[Array, Array]:
    chosen = [varied(rng, samples[i], 0.4) for i in rng.integers(len(samples), size=size)]
    labels = [[s.stenosis, s.reference_mm, s.unreadable, *s.wall.T] for s in chosen]
    return np.stack([wall_input(VesselView(s.sections), s.lumen_hu[0]) for s in chosen]), np.array(labels, np.float32)


def wall_loss(network: WallNet, inputs: Tensor, labels: Tensor) -> Tensor:
    out = network(inputs)
    stenosis, reference, unreadable, stented, remodelling, spotty = labels[:, :6].unbind(1)
    areas = labels[:, 6:] * reference[:, None] ** 2
    peak, true_peak = (max_pool1d(row * stented, 15, 1, 7) for row in (out[:, 1], stenosis))
    inside = 6 * (1 + 2 * true_peak) * (_misfit(out[:, 1], stenosis, 0.04) + _misfit(peak, true_peak, 0.04))
    inside = inside + 40 * (out[:, 2] - (out[:, 1].detach() - stenosis).abs()) ** 2
    plaque = 6 * _misfit(out[:, 3], remodelling, 0.05) + 0.25 * _misfit(out[:, 6:], areas, 2.0).sum(1)
    plaque = (
        plaque + 2 * _surprise(out[:, 4], areas[:, 1] > LOW_ATTENUATION_FROM_MM2) + 3 * _surprise(out[:, 5], spotty)
    )
    clear = 1 - 0.65 * unreadable.nan_to_num(0.25)
    return (3 * _surprise(out[:, 0], stented) + stented * inside + (1 - stented) * clear * plaque).mean()
