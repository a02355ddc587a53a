"""Runs the three graders over the straightened vessels."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit, softmax
from skimage.transform import resize

from ai_core.findings.cad_rads import GRADED_FROM_MM
from ai_core.findings.tree import Span, Vessel
from ai_core.geometry.arrays import Array, Profile
from ai_core.geometry.curves import unit
from ai_core.geometry.mpr import MPR_MM, MPR_WIDTH, VesselView, points_in
from ai_core.geometry.volume import Volume
from ai_core.grading.inputs import (
    LONGEST_PIECE,
    SHORTEST_PIECE,
    VIEW_WIDTH,
    convmixer_input,
    multi_task_input,
    profile_input,
    stenosis_of,
)
from ai_core.models.bundle import Network
from ai_core.models.engine import Engine

OCCLUDED_FROM = 0.9  # what is left of the lumen cannot be seen
_CONTEXT = points_in(22)  # of the parent vessel, before a branch's first segment
_HOPELESS_DOUBT = 0.3  # expected error, as a share of the diameter
_PROBE = points_in(8)
_FULL_GLOW = 20.0  # the Grad-CAM value of a stenosis of about 70 %


@dataclass(frozen=True, eq=False)
class Measured:
    """What the profile network says of each point of a vessel. `soft`, `calcium` and `unreadable` are probabilities."""

    lumen_mm: Profile
    reference_mm: Profile
    stenosis: Profile
    soft: Profile
    calcium: Profile
    unreadable: Profile
    doubt: Profile  # the error to expect in `stenosis`

    @property
    def blurred(self) -> Profile:
        return (self.unreadable > 0.7) | (self.doubt > _HOPELESS_DOUBT)


@dataclass(frozen=True, eq=False)
class Piece:
    """The papers' networks' opinions, as shares of the diameter, on a segment or on part of a long one."""

    span: Span
    points: slice
    convmixer: float
    multi_task: float


@dataclass(frozen=True, eq=False)
class Opinions:
    vessel: Vessel
    view: VesselView
    measured: Measured
    pieces: list[Piece]
    grad_cam: Array
    stump: bool = False  # the vessel goes on past its centerline's end, but no contrast does


def _measure(engine: Engine, view: VesselView, start: int, lumen_hu: float) -> Measured:
    """The mean over the view and its half turn. Points long before `start` repeat the first measurement."""
    count, first = len(view.sections), max(start - _CONTEXT, 0)
    sections = profile_input(VesselView(view.sections[first:]), lumen_hu)[None]
    sections = np.pad(sections, ((0, 0), (0, 0), (0, (count - first) % 2 + 16), (0, 0), (0, 0)), "edge")
    rows = np.mean([engine.run(Network.PROFILE, s)[0][0] for s in (sections, sections[..., ::-1, ::-1])], axis=0)
    rows = gaussian_filter1d(np.pad(rows[:, : count - first], ((0, 0), (first, 0)), "edge"), 1.0, axis=1)
    return Measured(
        rows[0].clip(0),
        rows[1].clip(0),
        rows[2].clip(0, 1),
        expit(rows[3]),
        expit(rows[4]),
        expit(rows[6]),
        rows[5].clip(0),
    )


def _is_stump(engine: Engine, volume: Volume, vessel: Vessel, measured: Measured, lumen_hu: float) -> bool:
    """Measure straight on past the end of a vessel that is still wide enough to count."""
    if measured.reference_mm[-points_in(3) :].mean() <= GRADED_FROM_MM:
        return False
    line = vessel.centerline_mm[-2 * _CONTEXT :]
    heading = unit(line[-1] - line[-min(points_in(4), len(line))])
    probed = np.vstack([line, line[-1] + np.outer(np.arange(1, _PROBE + 1) * MPR_MM, heading)])
    past = _measure(engine, VesselView.cut(volume, probed), 0, lumen_hu)
    around = slice(len(line) - points_in(3), len(line) + points_in(4))
    return bool(past.stenosis[around].max() >= OCCLUDED_FROM and past.unreadable[around].max() < 0.5)


def _pieces(span: Span, count: int) -> list[slice]:
    """Stretches of a length that the networks know, covering the span. A short span borrows from its neighbours."""
    parts = -(-(span.stop - span.start) // LONGEST_PIECE)
    length = min(max(-(-(span.stop - span.start) // parts), SHORTEST_PIECE), count)
    starts = np.linspace(span.start, span.stop - length, parts).clip(0, count - length).astype(int)
    return [slice(start, start + length) for start in starts.tolist()]


def consult(
    engine: Engine, volume: Volume, vessels: tuple[Vessel, ...], lumen_hu: float
) -> tuple[list[Opinions], float | None]:
    """Every grader's opinion on every vessel, and the multi-task network's CAD-RADS score for the patient."""
    if not vessels:
        return [], None
    results = []
    for vessel in vessels:
        view = VesselView.cut(volume, vessel.centerline_mm)
        measured = _measure(engine, view, vessel.spans[0].start, lumen_hu)
        stump = _is_stump(engine, volume, vessel, measured, lumen_hu)
        results.append(Opinions(vessel, view, measured, [], np.zeros(view.sections.shape[:2], np.float32), stump))
    jobs = [(r, span, at) for r in results for span in r.vessel.spans for at in _pieces(span, len(r.view.sections))]
    logits, maps = engine.run(Network.CONVMIXER, np.stack([convmixer_input(r.view, at, lumen_hu) for r, _, at in jobs]))
    cuts = np.array([[multi_task_input(r.view, at, angle) for r, _, at in jobs] for angle in (0, 45)])
    grades = engine.run(Network.MULTI_TASK, cuts)[0].mean(axis=0)
    edge = (MPR_WIDTH - VIEW_WIDTH) // 2
    for (result, span, at), classes, heat, grade in zip(jobs, softmax(logits, axis=1), maps, grades, strict=True):
        result.pieces.append(Piece(span, at, stenosis_of(classes @ np.arange(len(classes))), stenosis_of(grade)))
        glow = resize(heat.T / _FULL_GLOW, (at.stop - at.start, VIEW_WIDTH), order=1, mode="edge").clip(0, 1)
        result.grad_cam[at, edge:-edge] = np.maximum(result.grad_cam[at, edge:-edge], glow)
    usable = [
        np.median(r.measured.reference_mm[at]) > GRADED_FROM_MM and np.mean(r.measured.unreadable[at]) < 0.3
        for r, _, at in jobs
    ]
    score = float(engine.run(Network.MULTI_TASK, cuts[:, usable])[1].mean().clip(0, 5)) if any(usable) else None
    return results, score
