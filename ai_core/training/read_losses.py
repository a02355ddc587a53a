"""What the graders learn from readers, who grade a segment or a patient and do not say where the lesion is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import smooth_l1_loss

from ai_core.analyzer import Analyzer
from ai_core.evaluation.reads import Read, ReadStudy, SegmentRead
from ai_core.findings.analysis import Status
from ai_core.findings.cad_rads import category_of
from ai_core.findings.segments import Segment
from ai_core.geometry.mpr import VesselView
from ai_core.grading.inputs import CLASS_BOUNDS, convmixer_input, multi_task_input, profile_input
from ai_core.models.settings import MultiTask, Preprocessing
from ai_core.networks.convmixer import CLASSES, ConvMixer
from ai_core.networks.multi_task import MultiTaskNet
from ai_core.networks.profile_net import ProfileNet
from ai_core.training.augmentation import mirrored
from ai_core.training.grader_losses import Random, multi_task_objective
from ai_core.training.loop import batch

_BAGS_PER_STEP = 4


@dataclass(frozen=True, eq=False)
class Cut:
    """One piece of a segment."""

    segment: Segment
    view: VesselView
    lumen_hu: float

    def varied(self, rng: Random, length: int) -> tuple[VesselView, float]:
        """Mirrored at its end up to a length, which leaves its worst stenosis as it is."""
        count = len(self.view.sections)
        sections, lumen_hu = mirrored(rng, self.view.sections, self.lumen_hu)
        return VesselView(sections[np.pad(np.arange(count), (0, length - count), "reflect")]), lumen_hu


@dataclass(frozen=True, eq=False)
class Bag:
    """The worst of these pieces has a stenosis from `low` to `high` percent."""

    cuts: list[Cut]
    low: int
    high: int


@dataclass(frozen=True, eq=False)
class ReadPatient:
    cuts: list[Cut]  # of the segments that can be read
    read: Read
    complete: bool  # no segment is unread, so the patient's category must show in one of the cuts

    @classmethod
    def of(cls, study: ReadStudy, analyzer: Analyzer) -> ReadPatient:
        """A segment that the reader graded counts even where the present weights find it unreadable."""
        opinions, _, verdicts, _ = analyzer.judge(study.study)
        status = {verdict.finding.segment: verdict.finding.status for verdict in verdicts}
        usable = {segment for segment in status if status[segment] is Status.GRADED} | study.read.segments.keys()
        cuts = [
            Cut(piece.span.segment, VesselView(view.sections[piece.points]), study.study.lumen_hu or 0)
            for each, view in zip(opinions, study.study.views, strict=True)
            for piece in each.pieces
            if piece.span.segment in usable
        ]
        return cls(cuts, study.read, all(s in usable for s in status if status[s] is Status.NON_DIAGNOSTIC))

    @property
    def bags(self) -> list[Bag]:
        known, category = self.read.segments, self.read.category
        bags = [Bag([cut for cut in self.cuts if cut.segment is s], read.low, read.high) for s, read in known.items()]
        if category is not None:
            limit = SegmentRead.of_class(category)
            explained = not self.complete or any(read.category >= category for read in known.values())
            explained |= category == 4 and Segment.LM in known and known[Segment.LM].category == 3  # 4B
            bags.append(
                Bag([cut for cut in self.cuts if cut.segment not in known], limit.low * (not explained), limit.high)
            )
        return [bag for bag in bags if bag.cuts]


def _drawn(
    rng: Random, bags: Sequence[Bag], severity: Callable[[list[Cut]], Tensor]
) -> tuple[list[Cut], list[int], list[int]]:
    """Cuts with their lowest and highest percent. The one that now looks worst answers for its bag.

    Each bag also gives a random cut, which is no worse than the bag. Classes take turns, since most segments are clear.
    """
    classes = np.array([category_of(bag.high) for bag in bags])
    chances = np.bincount(classes)[classes] ** -0.5
    chosen = []
    for bag in (bags[i] for i in rng.choice(len(bags), _BAGS_PER_STEP, p=chances / chances.sum())):
        with torch.no_grad():
            worst = int(severity(bag.cuts).argmax()) if len(bag.cuts) > 1 else 0
        torch.clear_autocast_cache()  # or the weights' copies from just now would pass on no gradient
        chosen += [(bag.cuts[worst], bag.low, bag.high), (bag.cuts[rng.integers(len(bag.cuts))], 0, bag.high)]
    return [cut for cut, _, _ in chosen], [low for _, low, _ in chosen], [high for _, _, high in chosen]


def _equally_long(rng: Random, cuts: list[Cut]) -> list[tuple[VesselView, float]]:
    length = -(-max(len(cut.view.sections) for cut in cuts) // 12) * 12
    return [cut.varied(rng, length) for cut in cuts]


def convmixer_read_loss(network: ConvMixer, bags: Sequence[Bag], shown: Preprocessing, rng: Random) -> Tensor:
    """Cross-entropy on the set of classes that the read allows."""

    def chances(cuts: list[Cut]) -> Tensor:
        views = [
            convmixer_input(view, slice(0, len(view.sections)), hu, rng.uniform(0, 180), shown.convmixer_columns)
            for view, hu in _equally_long(rng, cuts)
        ]
        return network(batch(views).contiguous(memory_format=torch.channels_last))[0].float().softmax(1)

    cuts, low, high = _drawn(rng, bags, lambda cuts: -chances(cuts).cumsum(1).sum(1))
    classes = np.arange(CLASSES)
    allowed = batch([(category_of(a) <= classes) & (classes <= category_of(b)) for a, b in zip(low, high, strict=True)])
    return -((chances(cuts) * allowed).sum(1) + 1e-6).log().mean()


def profile_read_loss(network: ProfileNet, before: ProfileNet, bags: Sequence[Bag], rng: Random) -> Tensor:
    """The peak stenosis moves into the read's range. Reads give no diameters, so the rest is held to `before`."""

    def inputs(cuts: list[Cut]) -> Tensor:
        return batch([profile_input(view, hu) for view, hu in _equally_long(rng, cuts)])

    cuts, low, high = _drawn(rng, bags, lambda cuts: network(inputs(cuts))[:, 2].amax(1))
    sections = inputs(cuts)
    out = network(sections)
    with torch.no_grad():
        held = before(sections)
    peak, least = out[:, 2].amax(1), batch([np.array(low)])[0] / 100
    most = (batch([np.array(high)])[0] / 100).clamp(min=CLASS_BOUNDS[0])
    plaque = out[:, 3:5].amax((1, 2))
    wrongly_seen = torch.nn.functional.softplus(torch.where(least > 0, -plaque, plaque)) * ((least > 0) | (most < 0.06))
    drift = (
        smooth_l1_loss(out, held, reduction="none", beta=0.1) * out.new_tensor([0.3, 1, 1, 0.1, 0.3, 5, 0.5])[:, None]
    )
    return (4 * ((least - peak).relu() + (peak - most).relu()) + 0.2 * wrongly_seen).mean() + drift.sum(1).mean()


def multi_task_read_loss(
    network: MultiTaskNet, patients: Sequence[ReadPatient], shown: Preprocessing, taught: MultiTask, rng: Random
) -> Tensor:
    chosen = [patients[i] for i in rng.integers(len(patients), size=2)]
    width = max(len(patient.cuts) for patient in chosen)

    def cuts_of(cut: Cut) -> np.ndarray:
        count = len(cut.view.sections)
        return multi_task_input(
            cut.varied(rng, count)[0], slice(0, count), rng.uniform(0, 180), shown.multi_task_window_hu
        )

    inputs = batch([np.stack([cuts_of(p.cuts[i % len(p.cuts)]) for i in range(width)]) for p in chosen])
    outputs = network(inputs, batch([np.arange(width) < len(p.cuts) for p in chosen]))
    now, grades = outputs[0].detach().float().cpu().numpy(), np.full((len(chosen), width), np.nan)
    for row, patient in enumerate(chosen):
        for bag in patient.bags:
            columns = np.array([patient.cuts.index(cut) for cut in bag.cuts])
            lowest = category_of(bag.low) * (columns == columns[now[row, columns].argmax()])
            grades[row, columns] = now[row, columns].clip(lowest, category_of(bag.high))
    categories, agatston = batch([np.array([p.read.category, p.read.agatston], float) for p in chosen]).T
    return multi_task_objective(outputs, batch(list(grades)), categories, agatston, taught)
