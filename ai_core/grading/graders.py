"""Runs the three graders, and the wall network, over the straightened vessels."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.special import softmax
from skimage.transform import resize

from ai_core.findings.cad_rads import GRADED_FROM_MM
from ai_core.findings.tree import Span, Vessel
from ai_core.geometry.arrays import Array
from ai_core.geometry.mpr import MPR_WIDTH, VesselView, points_in
from ai_core.grading.inputs import LONGEST_PIECE, PROBE, SHORTEST_PIECE, VIEW_WIDTH, convmixer_input, multi_task_input
from ai_core.grading.measurement import Measured, measure
from ai_core.grading.straightened import Straightened
from ai_core.grading.wall import Wall
from ai_core.models.bundle import Manifest, Network
from ai_core.models.engine import Engine
from ai_core.models.settings import MultiTask

_STUMP_FROM = 0.9  # what is left of the lumen cannot be seen
_FULL_GLOW = 20.0  # the Grad-CAM value of a stenosis of about 70 %
_CONVMIXER_ANGLES, _MULTI_TASK_ANGLES = (0, 112.5), (0, 22.5, 45, 67.5)


@dataclass(frozen=True, eq=False)
class Piece:
    """The papers' networks' opinions on a segment, or on part of a long one."""

    span: Span
    points: slice
    convmixer: Array  # the probabilities of CAD-RADS 0 to 5
    multi_task: float  # CAD-RADS on a continuous scale

    @property
    def convmixer_grade(self) -> float:
        return float(self.convmixer @ np.arange(len(self.convmixer)))


@dataclass(frozen=True, eq=False)
class Opinions:
    vessel: Vessel
    measured: Measured
    wall: Wall
    pieces: list[Piece]
    grad_cam: Array
    stump: bool = False  # the vessel goes on past its centerline's end, but no contrast does


@dataclass(frozen=True)
class PatientScores:
    """The multi-task network's regressions, over the segments that can be read."""

    cad_rads: float
    calcification: float | None  # if it was taught that


def _is_stump(probed: Measured, count: int) -> bool:
    """Whether a vessel of `count` points, still wide enough to count, is closed just past its end."""
    around = slice(max(count - points_in(3), 0), count + points_in(4))
    wide = probed.reference_mm[around.start : count].mean() > GRADED_FROM_MM
    return bool(wide and probed.stenosis[around].max() >= _STUMP_FROM and probed.unreadable[around].max() < 0.5)


def _measure_tree(engine: Engine, study: Straightened) -> list[Measured]:
    """Of each vessel and its probe. One that goes on under another name is read into that one, not straight on."""
    vessels, lumen_hu = study.labelled.tree.vessels, study.lumen_hu or 0
    alone = [measure(engine, view, v.spans[0].start, lumen_hu) for v, view in zip(vessels, study.views, strict=True)]
    joined = list(alone)
    for number, vessel in enumerate(vessels):
        tail = vessel.centerline_mm[-points_in(6) :]
        for other, measured in zip(vessels, alone, strict=True):
            off_mm, at = KDTree(other.centerline_mm).query(tail)
            if off_mm.max() < 1 and abs(other.spans[0].start - at[-1]) < points_in(3) and other is not vessel:
                onward = measured.part(np.append(at, at[-1] + 1 + np.arange(PROBE)))
                joined[number] = alone[number].part(slice(len(vessel.centerline_mm) - len(tail))).then(onward)
    return joined


def _pieces(vessel: Vessel, span: Span, reference_mm: Array, stump: bool = False) -> list[slice]:
    """Stretches of a length that the networks know, over the span but for a tail too thin to count.

    A short span borrows from its neighbours, and one that ends in a stump takes that in.
    """
    count, start = len(vessel.centerline_mm) + points_in(5) * stump, vessel.own_start(span)
    wide = np.flatnonzero(reference_mm[start : span.stop] > GRADED_FROM_MM)
    stop = count if stump and span is vessel.spans[-1] else start + (int(wide[-1]) if len(wide) else 0) + 1
    parts = -(-(stop - start) // LONGEST_PIECE)
    length = min(max(-(-(stop - start) // parts), SHORTEST_PIECE), count)
    starts = np.linspace(start, stop - length, parts).clip(0, count - length).astype(int)
    return [slice(first, first + length) for first in starts.tolist()]


def _classify(engine: Engine, view: VesselView, at: slice, lumen_hu: float, columns: int | None) -> tuple[Array, Array]:
    """The ConvMixer's class probabilities, and its Grad-CAM from 0 to 1 with a row for each point."""
    views = np.stack([convmixer_input(view, at, lumen_hu, angle, columns) for angle in _CONVMIXER_ANGLES])
    logits, maps = engine.run(Network.CONVMIXER, views)
    glow = resize(maps.mean(axis=0).T / _FULL_GLOW, (at.stop - at.start, VIEW_WIDTH), order=1, mode="edge")
    return softmax(logits, axis=1).mean(axis=0), np.pad(glow.clip(0, 1), ((0, 0), ((MPR_WIDTH - VIEW_WIDTH) // 2,) * 2))


def consult(engine: Engine, manifest: Manifest, study: Straightened) -> tuple[list[Opinions], PatientScores | None]:
    """Every grader's opinion on every vessel. The papers' networks see each segment from several angles."""
    results, readable, worst = [], [], 0.0
    shown, taught = manifest.preprocessing, manifest.multi_task
    for vessel, view, probed in zip(
        study.labelled.tree.vessels, study.views, _measure_tree(engine, study), strict=True
    ):
        assert study.lumen_hu is not None
        count = len(vessel.centerline_mm)
        stump, pieces, grad_cam = _is_stump(probed, count), [], np.zeros(view.sections.shape[:2], np.float32)
        for span in vessel.spans:
            for at in _pieces(vessel, span, probed.reference_mm, stump):
                classes, glow = _classify(engine, view, at, study.lumen_hu, shown.convmixer_columns)
                grad_cam[at] = np.maximum(grad_cam[at], glow)
                cuts = np.stack([multi_task_input(view, at, a, shown.multi_task_window_hu) for a in _MULTI_TASK_ANGLES])
                grade = engine.run(Network.MULTI_TASK, cuts[:, None])[taught is MultiTask.CAD_RADS].mean().clip(0, 5)
                pieces.append(Piece(span, at, classes, float(grade)))
                if np.median(probed.reference_mm[at]) > GRADED_FROM_MM and probed.unreadable[at].mean() < 0.3:
                    readable.append(cuts)
                    worst = max(worst, float(grade))
        wall = Wall.read(engine, view, vessel.spans[0].start, study.lumen_hu).part(slice(count))
        results.append(Opinions(vessel, probed.part(slice(count)), wall, pieces, grad_cam[:count], stump))
    if not readable or taught is MultiTask.WORST_SEGMENT:
        return results, PatientScores(worst, None) if readable else None
    _, cad_rads, calcification = engine.run(Network.MULTI_TASK, np.stack(readable, axis=1))
    calcium = float(calcification.mean().clip(0, 4)) if taught is MultiTask.PLUS_CALCIUM else None
    return results, PatientScores(float(cad_rads.mean().clip(0, 5)), calcium)
