"""Runs the three graders, and the wall network, over the straightened vessels."""

from collections.abc import Iterator, Sequence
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
from ai_core.threads import side_by_side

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


@dataclass(frozen=True, eq=False)
class _Place:
    """A piece that is yet to be graded."""

    opinions: Opinions
    view: VesselView
    span: Span
    points: slice
    readable: bool


def _is_stump(probed: Measured, count: int) -> bool:
    """Whether a vessel of `count` points, still wide enough to count, is closed just past its end."""
    around = slice(max(count - points_in(3), 0), count + points_in(4))
    wide = probed.reference_mm[around.start : count].mean() > GRADED_FROM_MM
    return bool(wide and probed.stenosis[around].max() >= _STUMP_FROM and probed.unreadable[around].max() < 0.5)


def _measure_tree(engine: Engine, study: Straightened) -> list[Measured]:
    """Of each vessel and its probe. One that goes on under another name is read into that one, not straight on."""
    vessels, lumen_hu = study.labelled.tree.vessels, study.lumen_hu or 0
    alone = side_by_side(
        lambda n: measure(engine, study.views[n], vessels[n].spans[0].start, lumen_hu), range(len(vessels))
    )
    joined, indices = list(alone), [KDTree(vessel.centerline_mm) for vessel in vessels]
    for number, vessel in enumerate(vessels):
        tail = vessel.centerline_mm[-points_in(6) :]
        for other, index, measured in zip(vessels, indices, alone, strict=True):
            off_mm, at = index.query(tail)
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


def _classify(
    engine: Engine, shown: Sequence[tuple[VesselView, slice]], lumen_hu: float, columns: int | None
) -> Iterator[tuple[Array, Array]]:
    """The ConvMixer's class probabilities for each piece, and its Grad-CAM from 0 to 1 with a row for each point."""
    views = [np.stack([convmixer_input(*piece, lumen_hu, a, columns) for a in _CONVMIXER_ANGLES]) for piece in shown]
    for (_, at), (logits, maps) in zip(shown, engine.run_each(Network.CONVMIXER, views), strict=True):
        glow = resize(maps.mean(axis=0).T / _FULL_GLOW, (at.stop - at.start, VIEW_WIDTH), order=1, mode="edge")
        margins = ((0, 0), ((MPR_WIDTH - VIEW_WIDTH) // 2,) * 2)
        yield softmax(logits, axis=1).mean(axis=0), np.pad(glow.clip(0, 1), margins)


def consult(engine: Engine, manifest: Manifest, study: Straightened) -> tuple[list[Opinions], PatientScores | None]:
    """Every grader's opinion on every vessel. The papers' networks see each segment from several angles."""
    if study.lumen_hu is None:
        return [], None
    window_hu, taught = manifest.preprocessing.multi_task_window_hu, manifest.multi_task
    results, places = [], []
    vessels, lumen_hu = study.labelled.tree.vessels, study.lumen_hu
    walls = side_by_side(
        lambda n: Wall.read(engine, study.views[n], vessels[n].spans[0].start, lumen_hu), range(len(vessels))
    )
    for vessel, view, probed, wall in zip(vessels, study.views, _measure_tree(engine, study), walls, strict=True):
        own, stump = slice(len(vessel.centerline_mm)), _is_stump(probed, len(vessel.centerline_mm))
        grad_cam = np.zeros(view.sections[own].shape[:2], np.float32)
        results.append(Opinions(vessel, probed.part(own), wall.part(own), [], grad_cam, stump))
        for span in vessel.spans:
            for at in _pieces(vessel, span, probed.reference_mm, stump):
                clear = np.median(probed.reference_mm[at]) > GRADED_FROM_MM and probed.unreadable[at].mean() < 0.3
                places.append(_Place(results[-1], view, span, at, bool(clear)))
    shown = [(place.view, place.points) for place in places]
    cuts = [np.stack([multi_task_input(*piece, a, window_hu) for a in _MULTI_TASK_ANGLES]) for piece in shown]
    graded = engine.run_each(Network.MULTI_TASK, [each[:, None] for each in cuts])
    classified = _classify(engine, shown, lumen_hu, manifest.preprocessing.convmixer_columns)
    readable, worst = [], 0.0
    for place, (classes, glow), outputs, cut in zip(places, classified, graded, cuts, strict=True):
        grade = float(outputs[taught is MultiTask.CAD_RADS].mean().clip(0, 5))
        place.opinions.pieces.append(Piece(place.span, place.points, classes, grade))
        heat = place.opinions.grad_cam[place.points]  # a stump has none
        np.maximum(heat, glow[: len(heat)], out=heat)
        if place.readable:
            readable.append(cut)
            worst = max(worst, grade)
    if not readable or taught is MultiTask.WORST_SEGMENT:
        return results, PatientScores(worst, None) if readable else None
    _, cad_rads, calcification = engine.run(Network.MULTI_TASK, np.stack(readable, axis=1))
    calcium = float(calcification.mean().clip(0, 4)) if taught is MultiTask.PLUS_CALCIUM else None
    return results, PatientScores(float(cad_rads.mean().clip(0, 5)), calcium)
