"""Simulated studies, traced, with the read that a perfect reader of their MPRs would give."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from ai_core.analyzer import Analyzer
from ai_core.errors import UnsuitableInput
from ai_core.evaluation.cache import NOTHING_TRACED, Notes, StudyCache, fingerprint
from ai_core.evaluation.reads import Read, ReadStudy, SegmentRead
from ai_core.findings.cad_rads import GRADED_FROM_MM, OBSTRUCTIVE_PERCENT
from ai_core.findings.tree import CoronaryTree
from ai_core.grading.inputs import CLASS_BOUNDS, with_probe
from ai_core.grading.straightened import Straightened
from ai_core.simulation.host import Host
from ai_core.simulation.study import SimulatedScan, simulate

_ON_THE_ARTERY_MM = 2.5
_COLUMNS = ("centerline_lps_mm", "stenosis_percent_along", "healthy_diameter_mm", "enhanced", "calcium")


def true_read(truth: dict[str, Any], tree: CoronaryTree) -> Read:
    """Each traced segment has the worst stenosis of the artery that it follows, where that is wider than 1.5 mm."""
    arteries = truth["segments"] + truth["unnamed_branches"]
    points, percent, diameter, enhanced, calcium = (np.concatenate([a[key] for a in arteries]) for key in _COLUMNS)
    index, segments = KDTree(points), {}
    for vessel in tree.vessels:
        count = len(vessel.centerline_mm)
        off_mm, nearest = index.query(with_probe(vessel.centerline_mm))
        for span in vessel.spans:
            along = np.arange(vessel.own_start(span), span.stop)
            if span.stop == count and percent[nearest[count:]].max() == 100:  # it ends in a stump
                along = np.arange(along[0], len(nearest))
            at = nearest[along[off_mm[along] < _ON_THE_ARTERY_MM]]
            at = at[(diameter[at] > GRADED_FROM_MM) & (enhanced[at] | (percent[at] == 100))]
            if len(at):
                worst = int(percent[at].max()) * (percent[at].max() >= 100 * CLASS_BOUNDS[0])
                calcified = bool(calcium[at[percent[at] >= 0.7 * worst]].any())
                lesion = points[at[percent[at] >= OBSTRUCTIVE_PERCENT]]
                segments[span.segment] = SegmentRead(int(worst), int(worst), calcified, lesion)
    return Read(truth["category"], segments, truth["agatston_estimate"])


@dataclass(frozen=True)
class Cohort:
    """What all the simulated studies of an evaluation share."""

    host: Host | None = None
    stent: bool = False
    graft: bool = False
    calcium_scan: bool = False

    def scan(self, seed: int) -> SimulatedScan:
        return simulate(seed, host=self.host, stent=self.stent, graft=self.graft)

    def study(
        self, seed: int, analyzer: Analyzer, cache: StudyCache, scan: SimulatedScan | None = None
    ) -> tuple[ReadStudy, dict[str, Any]]:
        """The study, and its `truth.json`. A caller who has that seed's `scan` saves making it again."""

        def make() -> tuple[Straightened, Notes]:
            made = scan or self.scan(seed)
            try:
                return analyzer.straighten(made.volume), made.truth.as_json()
            except UnsuitableInput:
                return NOTHING_TRACED, made.truth.as_json()

        key = f"seed {seed}{', stent' * self.stent}{', graft' * self.graft}"
        key += f" in {fingerprint(self.host.smooth)}" if self.host else ""
        study, truth = cache.get(key, make)
        return ReadStudy(key, key, study, true_read(truth, study.labelled.tree)), truth
