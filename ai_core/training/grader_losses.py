"""What the three networks that read straightened vessels learn from the simulator, which labels every point."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.ndimage import maximum_filter1d
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, max_pool1d, mse_loss, smooth_l1_loss

from ai_core.evaluation.reads import calcification_grade
from ai_core.geometry.arrays import Array
from ai_core.geometry.mpr import VesselView
from ai_core.grading.inputs import (
    CLASS_BOUNDS,
    LONGEST_PIECE,
    SHORTEST_PIECE,
    convmixer_input,
    grade_of,
    multi_task_input,
    profile_input,
)
from ai_core.models.settings import MultiTask
from ai_core.networks.convmixer import CLASSES, ConvMixer
from ai_core.networks.multi_task import MultiTaskNet
from ai_core.networks.profile_net import ProfileNet
from ai_core.training.augmentation import varied
from ai_core.training.loop import batch
from ai_core.training.samples import LabelledView

Random = np.random.Generator


def _segment(rng: Random, samples: Sequence[LabelledView], length: int, classes: range = range(6)) -> LabelledView:
    """A stretch of a random sample, in one of these classes. Some are placed over the worst lesion.

    Only one with no obstruction may be unreadable, which teaches that an artefact is none.
    """
    for _ in range(300):  # a handful of samples may have none such
        sample = samples[int(rng.integers(len(samples)))]
        middle = rng.uniform(0, LONGEST_PIECE)
        if rng.random() < 0.35:
            middle = np.argmax(sample.stenosis) + rng.uniform(-0.45, 0.45) * length
        start = int(np.clip(middle - length / 2, 0, LONGEST_PIECE - length))
        points = slice(start, start + length)
        category = np.digitize(sample.stenosis[points].max(), CLASS_BOUNDS)
        if category in classes and (
            not (sample.unreadable[points] == 1).any() or (category < 3 and rng.random() < 0.5)
        ):
            break
    return sample.part(points)


def _any_length(rng: Random) -> int:
    return int(rng.integers(SHORTEST_PIECE, LONGEST_PIECE + 1))


def profile_batch(samples: Sequence[LabelledView], size: int, rng: Random) -> tuple[Array, Array]:
    chosen = [varied(rng, samples[i], 0.4) for i in rng.integers(len(samples), size=size)]
    inputs = [profile_input(VesselView(s.sections), s.lumen_hu[0]) for s in chosen]
    labels = [[s.reference_mm, s.stenosis, s.soft, s.calcium_score > 0, s.unreadable] for s in chosen]
    return np.stack(inputs, dtype=np.float32), np.array(labels, np.float32)


def profile_loss(network: ProfileNet, inputs: Tensor, labels: Tensor) -> Tensor:
    reference, stenosis, unreadable = labels[:, 0], labels[:, 1], labels[:, 4].nan_to_num(0.25)
    out = network(inputs)
    clear = 1 - 0.65 * unreadable
    sizes = torch.stack([reference * (1 - stenosis), reference], dim=1)
    measured = smooth_l1_loss(out[:, :2], sizes, reduction="none", beta=0.1).sum(1)
    narrowed = 4 * (1 + 2 * stenosis) * smooth_l1_loss(out[:, 2], stenosis, reduction="none", beta=0.04)
    peak, true_peak = (max_pool1d(row, 15, 1, 7) for row in (out[:, 2], stenosis))  # a grade is a peak's height
    narrowed = narrowed + 4 * (1 + 3 * true_peak) * smooth_l1_loss(peak, true_peak, reduction="none", beta=0.04)
    plaque = binary_cross_entropy_with_logits(out[:, 3:5], labels[:, 2:4], reduction="none").sum(1)
    quality = binary_cross_entropy_with_logits(out[:, 6], unreadable, reduction="none")
    doubt = 20 * (out[:, 5] - (out[:, 2].detach() - stenosis).abs()) ** 2
    return (clear * (measured + narrowed + plaque) + doubt + 1.5 * quality).mean()


def convmixer_loss(network: ConvMixer, samples: Sequence[LabelledView], rng: Random) -> Tensor:
    """Cross-entropy on the segment's class, and two losses on each column of patches.

    They teach it where to look, far sooner than one label a segment would. One ties Grad-CAM to the lesion, and the
    other has four of the last features follow the stenosis, the lumen and the two kinds of plaque.
    """
    length = _any_length(rng) // 12 * 12  # few sizes, since each is compiled anew
    chosen = [varied(rng, _segment(rng, samples, length), 0.35) for _ in range(1100 // length)]
    whole = slice(0, length)
    views = [convmixer_input(VesselView(s.sections), whole, s.lumen_hu[0], rng.uniform(0, 180)) for s in chosen]
    features = network.features(batch(views).contiguous(memory_format=torch.channels_last))
    logits, evidence = network.classify(features)
    worst = batch([grade_of(s.stenosis.max()) * (1.1 if s.stenosis.max() == 1 else 1) for s in chosen])
    classes = torch.softmax(-((torch.arange(CLASSES, device=worst.device) - worst[:, None]) ** 2) / 0.2, dim=1)
    severity = batch([np.clip(maximum_filter1d(s.stenosis, 5)[1::3] - 0.15, 0, 1) for s in chosen])
    across = torch.exp(-((torch.linspace(-1, 1, features.shape[-2], device=worst.device) / 0.45) ** 2))
    expected = 40 * severity[:, None] * across[:, None] - 2
    rows = [[6 * s.stenosis, s.reference_mm * (1 - s.stenosis) - 2, s.soft, s.calcium_score > 0] for s in chosen]
    followed = smooth_l1_loss(
        features[:, :4, 4:6].float().mean(2), batch([np.array(r)[:, 1::3] for r in rows]), beta=0.3
    )
    return cross_entropy(logits.float(), classes) + 0.06 * mse_loss(evidence.float(), expected) + 2 * followed


def _known_mse(outputs: Tensor, targets: Tensor) -> Tensor:
    known = ~targets.isnan()
    return ((outputs.float() - targets.nan_to_num()) ** 2 * known).sum() / known.sum().clamp(min=1)


def multi_task_objective(
    outputs: tuple[Tensor, Tensor, Tensor], grades: Tensor, categories: Tensor, agatston: Tensor, taught: MultiTask
) -> Tensor:
    """The paper's mean squared errors, on the targets that the configuration has and that are not NaN."""
    calcium = agatston.new_tensor(
        [np.nan if np.isnan(score) else calcification_grade(score) for score in agatston.tolist()]
    )
    weights = {
        MultiTask.WORST_SEGMENT: (1, 0, 0),
        MultiTask.CAD_RADS: (0, 1, 0),
        MultiTask.PLUS_STENOSIS: (1, 0.3, 0),
        MultiTask.PLUS_CALCIUM: (1, 0.3, 0.15),
    }[taught]
    terms = zip(weights, outputs, (grades, categories, calcium), strict=True)
    return torch.stack([weight * _known_mse(output, target) for weight, output, target in terms]).sum()


def multi_task_loss(network: MultiTaskNet, samples: Sequence[LabelledView], taught: MultiTask, rng: Random) -> Tensor:
    """A patient is one segment of a drawn class, and eleven that are healthy or no worse."""

    def patient(worst: int) -> list[LabelledView]:
        classes = [range(worst, worst + 1)] + [range(1 + worst * (rng.random() < 0.6)) for _ in range(11)]
        if taught is MultiTask.WORST_SEGMENT:
            classes = [range(6)] * 12
        return [varied(rng, _segment(rng, samples, _any_length(rng), each), 0.1) for each in classes]

    patients = [patient(int(worst)) for worst in rng.integers(6, size=3)]
    cuts = [
        np.stack([multi_task_input(VesselView(s.sections), slice(0, len(s.soft)), rng.uniform(0, 180)) for s in p])
        for p in patients
    ]
    grades = batch([grade_of(np.array([s.stenosis.max() for s in p])) for p in patients])
    agatston = batch([np.concatenate([s.calcium_score for s in p]).sum() for p in patients])
    return multi_task_objective(network(batch(cuts)), grades, grades.amax(1), agatston, taught)
