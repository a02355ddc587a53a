"""What the CCTA shows at a deposit of calcium. All points are the CCTA's."""

import numpy as np
from scipy.spatial import KDTree

from ai_core.anatomy.evidence import evidence_around, relative_brightness
from ai_core.anatomy.heart_frame import HeartFrame, usual_course
from ai_core.findings.analysis import Analysis, Plaque, Status
from ai_core.findings.calcium import ARTERIES
from ai_core.findings.segments import Segment, main_segments
from ai_core.findings.tree import MAIN_VESSELS
from ai_core.geometry.arrays import Array, Point, Points
from ai_core.geometry.curves import arc_length, unit
from ai_core.geometry.volume import Volume
from ai_core.models.engine import Engine

_MISALIGNED_MM = 4.5
_ROOT_MM = 24.0  # from the middle of the sinuses; their wall and the valve lie within this
_MITRAL_MM = 26.0  # from the middle of that valve; its ring lies within this, and the LCx beyond
_DIRECTIONS = unit(np.random.default_rng(0).normal(size=(120, 3)))
_BALL = _DIRECTIONS * np.linspace(0, 1, len(_DIRECTIONS))[:, None] ** 0.5  # from its centre outwards


class Surroundings:
    """Of an analysis that has at least one vessel. Each array has a row for every point of the tree."""

    def __init__(self, ccta: Volume, analysis: Analysis, engine: Engine) -> None:
        assert analysis.tree.root_mm is not None and analysis.lumen_hu is not None
        self._ccta, self._analysis, self._engine = ccta, analysis, engine
        self.root_mm, self._lumen_hu = analysis.tree.root_mm, analysis.lumen_hu
        rows = []
        for reading in analysis.readings:
            line, radius_mm = reading.vessel.centerline_mm, reading.reference_diameter_mm / 2
            outward = np.tile(unit(line[0] - self.root_mm), (len(line), 1))
            for span in reading.vessel.spans:
                artery = np.full(len(line), ARTERIES.index(span.segment.territory) + 1)
                rows.append([each[span.points] for each in (line, radius_mm, artery, arc_length(line), outward)])
        columns = map(np.concatenate, zip(*rows, strict=True))
        self.points_mm, self._radius_mm, self.artery, self.from_ostium_mm, self._outward = columns
        self._index = KDTree(self.points_mm)
        self.lacks_an_artery = not {ARTERIES[number - 1] for number in self.artery} >= set(MAIN_VESSELS)
        left, right = (
            [v.centerline_mm for v in analysis.tree.vessels if (v.spans[0].segment.territory == "RCA") is side]
            for side in (False, True)
        )
        self._mitral_mm = HeartFrame.fit(self.root_mm, left, right).base_mm

    def beside(self, points: Points) -> tuple[Array, Array, Array]:
        """How far each point lies from the healthy lumen, the tree's point there, and whether that is the aorta's."""
        apart_mm, at = self._index.query(points)
        beyond_wall_mm = self.from_ostium_mm[at] + ((points - self.points_mm[at]) * self._outward[at]).sum(axis=1)
        return apart_mm - self._radius_mm[at], at, (self.from_ostium_mm[at] < 5) & (beyond_wall_mm < 0.5)

    def _brightness(self, points: Points) -> Array:
        return relative_brightness(self._ccta.sample(points), self._lumen_hu)

    def matched(self, deposit: Points, hu: Array) -> Points:
        """A deposit moved onto its own image, where it outshines the blood. That mends the alignment."""
        shifts, core = _MISALIGNED_MM * _BALL, np.argsort(-hu)[:40]
        glow = (self._brightness(deposit[core] + shifts[:, None]) - 1.2).clip(0) @ hu[core] / hu[core].sum()
        return deposit + shifts[((glow - 0.03).clip(0) * np.exp(-(shifts**2).sum(axis=1) / 40)).argmax()]

    def has_calcified_lesion(self, point: Point) -> bool:
        return any(
            np.linalg.norm(lesion.position_mm - point) < 4 + lesion.length_mm / 2
            for lesion in self._analysis.lesions
            if lesion.plaque is not Plaque.NON_CALCIFIED
        )

    def shows_calcium(self, point: Point) -> bool:
        return self.has_calcified_lesion(point) or bool(self._brightness(point + 2.5 * _BALL).max() > 1.25)

    def could_be_in_artery(self, point: Point) -> bool:
        """Arteries lie in fat. The calcium of the aorta and the valves lies against blood, and a granuloma in lung."""
        if np.linalg.norm(point - self.root_mm) < _ROOT_MM or np.linalg.norm(point - self._mitral_mm) < _MITRAL_MM:
            return False
        shell = point + 6 * _DIRECTIONS
        blood, hu = self._brightness(shell) > 0.5, self._ccta.sample(shell)
        return bool(blood.mean() < 0.25 and (hu < -300).mean() < 0.3 and (hu < 0).mean() > 0.15)

    def has_branch(self, deposit: Points, point: Point) -> bool:
        """Whether an untraced artery leads to a deposit. The network takes any calcium itself for artery."""
        evidence = evidence_around(point + 12 * _DIRECTIONS, self._ccta, self._lumen_hu, self._engine)
        seen = evidence.vessel.grid.to_lps(np.argwhere(evidence.vessel.values - evidence.vein.values > 0.4))
        if not len(seen):
            return False
        off_mm = KDTree(deposit).query(seen)[0]
        return bool(off_mm.min() < 2.5 and ((off_mm > 3.5) & (off_mm < 6) & (self.beside(seen)[0] > 2)).any())

    def lost_segment_near(self, point: Point) -> Segment | None:
        """A main segment that was not found, if the point lies where the main arteries usually run."""
        tree, segments = self._analysis.tree, self._analysis.segments
        lost = sorted(s for s in main_segments(tree.dominance) if segments[s - 1].status is Status.NOT_FOUND)
        return lost[0] if lost and np.linalg.norm(usual_course(self.root_mm) - point, axis=1).min() < 20 else None
