"""What the three networks that read straightened vessels learn from."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.ndimage import maximum_filter1d
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, mse_loss, smooth_l1_loss

from ai_core.geometry.mpr import VesselView
from ai_core.grading.inputs import (
    CLASS_BOUNDS,
    SHORTEST_PIECE,
    convmixer_input,
    grade_of,
    multi_task_input,
    profile_input,
)
from ai_core.networks.convmixer import CLASSES, ConvMixer
from ai_core.networks.multi_task import MultiTaskNet
from ai_core.networks.profile_net import ProfileNet
from ai_core.training.augmentation import drawn_aside, mirrored, true_to_life
from ai_core.training.loop import batch
from ai_core.training.samples import LabelledView

Random = np.random.Generator
_AGATSTON_BOUNDS = (0.5, 10.5, 100.5, 400.5)  # where calcification grades 1 to 4 begin


def _segment(rng: Random, samples: Sequence[LabelledView], most: float = 1.0) -> tuple[LabelledView, slice]:
    """A readable stretch of a random sample, narrowed by at most `most`. Half are placed over the worst lesion."""
    while True:
        sample = samples[int(rng.integers(len(samples)))]
        count = len(sample.stenosis)
        length = int(rng.integers(SHORTEST_PIECE, count + 1))
        middle = (
            np.argmax(sample.stenosis) + rng.uniform(-0.4, 0.4) * length
            if rng.random() < 0.5
            else rng.uniform(0, count)
        )
        start = int(np.clip(middle - length / 2, 0, count - length))
        points = slice(start, start + length)
        if (sample.unreadable[points] == 0).all() and sample.stenosis[points].max() <= most:
            return mirrored(rng, sample), points


def profile_loss(network: ProfileNet, samples: Sequence[LabelledView], lifelike: bool, rng: Random) -> Tensor:
    chosen = [mirrored(rng, samples[i]) for i in rng.integers(len(samples), size=12)]
    chosen = [drawn_aside(rng, s) if s.stenosis.any() and rng.random() < 0.4 else s for s in chosen]
    chosen = [true_to_life(rng, s) if lifelike and rng.random() < 0.6 else s for s in chosen]
    inputs = batch([profile_input(VesselView(s.sections), s.lumen_hu[0]) for s in chosen])
    labels = batch([np.stack([s.reference_mm, s.stenosis, s.soft, s.calcium_score > 0, s.unreadable]) for s in chosen])
    reference, stenosis, unreadable = labels[:, 0], labels[:, 1], labels[:, 4]
    out = network(inputs.contiguous(memory_format=torch.channels_last_3d))
    clear = torch.where(unreadable == 0, 1.0, 0.15)
    sizes = torch.stack([reference * (1 - stenosis), reference], dim=1)
    measured = smooth_l1_loss(out[:, :2], sizes, reduction="none", beta=0.1).sum(1)
    narrowed = 6 * (1 + 2 * stenosis) * smooth_l1_loss(out[:, 2], stenosis, reduction="none", beta=0.05)
    plaque = binary_cross_entropy_with_logits(out[:, 3:5], labels[:, 2:4], reduction="none").sum(1)
    quality = binary_cross_entropy_with_logits(out[:, 6], unreadable.nan_to_num(), reduction="none")
    doubt = 20 * (out[:, 5] - (out[:, 2].detach() - stenosis).abs()) ** 2
    return (clear * (measured + narrowed + plaque) + doubt + 1.5 * quality * ~unreadable.isnan()).mean()


def convmixer_loss(network: ConvMixer, samples: Sequence[LabelledView], rng: Random) -> Tensor:
    """Cross-entropy on the segment's class, and on each column of patches.

    The columns teach it where to look, far sooner than one label a segment would, and tie Grad-CAM to the lesion.
    """
    chosen = [_segment(rng, samples) for _ in range(8)]
    views = batch([convmixer_input(VesselView(s.sections), at, s.lumen_hu[0], rng.uniform(0, 180)) for s, at in chosen])
    features = network.features(views.contiguous(memory_format=torch.channels_last))
    logits, evidence = network.classify(features)
    columns = features.shape[-1]
    along = [
        np.interp(np.linspace(at.start, at.stop - 1, columns), np.arange(len(s.stenosis)), s.stenosis)
        for s, at in chosen
    ]
    worst = batch([grade_of(s.stenosis[at].max()) for s, at in chosen])
    classes = torch.softmax(-((torch.arange(CLASSES, device=worst.device) - worst[:, None]) ** 2) / 0.25, dim=1)
    severity = batch([np.clip(maximum_filter1d(row, 3) - 0.15, 0, 1) for row in along])
    across = torch.exp(-((torch.linspace(-1, 1, features.shape[-2], device=worst.device) / 0.45) ** 2))
    expected = 40 * severity[:, None] * across[:, None] - 2
    return cross_entropy(logits.float(), classes) + 0.12 * mse_loss(evidence.float(), expected)


def multi_task_loss(
    network: MultiTaskNet, samples: Sequence[LabelledView], whole_patients: bool, rng: Random
) -> Tensor:
    """Pretraining regresses single segments. After it, a patient is a set of segments no worse than a drawn limit."""
    limits = rng.choice([0, *CLASS_BOUNDS[1:], 1, 1], 4) if whole_patients else np.ones(1)
    patients = [[_segment(rng, samples, most) for _ in range(32 // len(limits))] for most in limits]
    inputs = [[multi_task_input(VesselView(s.sections), at, rng.uniform(0, 180)) for s, at in p] for p in patients]
    grades = batch([grade_of(np.array([s.stenosis[at].max() for s, at in p])) for p in patients])
    stenosis, cad_rads, calcification = (out.float() for out in network(batch([np.stack(p) for p in inputs])))
    if not whole_patients:
        return mse_loss(stenosis, grades)
    agatston = [sum(s.calcium_score[at].sum() for s, at in p) for p in patients]
    calcium = batch(list(np.digitize(agatston, _AGATSTON_BOUNDS)))
    return mse_loss(stenosis, grades) + 0.3 * (mse_loss(cad_rads, grades.amax(1)) + mse_loss(calcification, calcium))
