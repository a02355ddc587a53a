"""The result of analysing one volume: all that reporting needs, so that it never runs a network."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from ai_core.findings.calcium import CalciumScore
from ai_core.findings.model import ModelInfo
from ai_core.findings.plaque import Feature, PlaqueVolume, Stent
from ai_core.findings.quality import ImageQuality
from ai_core.findings.segments import Segment
from ai_core.findings.tree import CoronaryTree, Ending, Vessel
from ai_core.geometry.arrays import Array, Point, Points, Profile
from ai_core.geometry.cpr import CurvedView
from ai_core.geometry.mpr import VesselView


class Status(StrEnum):
    GRADED = "graded"
    NON_DIAGNOSTIC = "non_diagnostic"
    TOO_SMALL = "too_small"
    ABSENT = "absent"  # normal anatomy lacks it
    NOT_FOUND = "not_found"  # it should be there


class Plaque(StrEnum):
    NON_CALCIFIED = "non_calcified"
    MIXED = "mixed"
    CALCIFIED = "calcified"


@dataclass(frozen=True)
class CadRads:
    category: str  # 0 1 2 3 4A 4B 5 N
    plaque_grade: int | None = None  # P1-P4
    modifiers: tuple[str, ...] = ()  # in the standard's order; N here when it modifies a category of 3 or more

    @property
    def has_n(self) -> bool:
        return "N" in (self.category, *self.modifiers)

    @property
    def text(self) -> str:
        plaque = [f"P{self.plaque_grade}"] if self.plaque_grade else []
        return "CAD-RADS " + "/".join([self.category, *plaque, *self.modifiers])


@dataclass(frozen=True, eq=False)
class Lesion:
    segment: Segment
    position_mm: Point
    stenosis_percent: int
    plaque: Plaque
    length_mm: float
    reference_diameter_mm: float  # what the lumen would be here without disease
    likely_percent: tuple[int, int]  # the truth lies within this for four lesions in five
    obstruction_probability: float  # of 50 % or more
    features: tuple[Feature, ...] = ()
    remodelling_index: float | None = None  # None in a stent and at an occlusion
    in_stent: bool = False  # then `plaque` says nothing

    @property
    def high_risk(self) -> bool:
        return len(self.features) >= 2

    @property
    def minimal_diameter_mm(self) -> float:
        """Of a circle with the lumen's area. It follows from the grade, so the two cannot disagree."""
        return self.reference_diameter_mm * (1 - self.stenosis_percent / 100)

    @property
    def minimal_area_mm2(self) -> float:
        return np.pi / 4 * self.minimal_diameter_mm**2


@dataclass(frozen=True)
class Grading:
    """How sure a segment's grade is, and what each grader said on its own."""

    plaque_probability: float
    obstruction_probability: float
    measured_percent: float
    convmixer: tuple[float, ...]  # the probabilities of CAD-RADS 0 to 5
    multi_task: float  # CAD-RADS on a continuous scale


@dataclass(frozen=True, eq=False)
class SegmentFinding:
    segment: Segment
    status: Status
    centerline_mm: Points  # empty when the segment was not traced
    stenosis_percent: int | None = None
    reason: str = ""  # why it is not graded, or what is in doubt about its grade; ASCII
    grading: Grading | None = None  # when graded
    plaque: PlaqueVolume | None = None  # when graded; stents are left out
    shows_disease: bool = False  # a stent or plain calcium, which counts even where the lumen cannot be graded

    @property
    def involved(self) -> bool:
        """Whether it counts in the segment involvement score."""
        return self.shows_disease or bool(self.stenosis_percent)

    def __post_init__(self) -> None:
        if (self.status is Status.GRADED) != (self.stenosis_percent is not None):
            raise ValueError(f"{self.segment.label} is {self.status} with stenosis {self.stenosis_percent}")


@dataclass(frozen=True, eq=False)
class VesselReading:
    """One vessel as the graders saw it. Every array has one row per point of the vessel's centerline."""

    vessel: Vessel
    view: VesselView
    lumen_diameter_mm: Profile
    reference_diameter_mm: Profile  # what the lumen would be without disease
    grad_cam: Array  # (n, MPR_WIDTH) from 0 to 1, over any longitudinal cut; absolute, so a normal vessel stays near 0
    ending: Ending
    curved: tuple[CurvedView, ...] = ()  # two at right angles; none where the volume was no longer at hand


@dataclass(frozen=True, eq=False)
class Analysis:
    cad_rads: CadRads
    segments: tuple[SegmentFinding, ...]  # all 18, by number
    lesions: tuple[Lesion, ...]  # in graded segments, worst first
    tree: CoronaryTree
    readings: tuple[VesselReading, ...]  # in the order of `tree.vessels`
    notes: tuple[str, ...]  # ASCII sentences that a reader must see: why N, and where the graders disagree
    direct_score: float | None  # the multi-task network's own CAD-RADS regression, 0 to 5
    lumen_hu: float | None  # in the aortic root
    cut_short: bool  # the scan ends inside the heart, so more slices could change the result
    model: ModelInfo
    device: str  # what really ran the networks: cpu or cuda
    timings_s: Mapping[str, float]
    calcification_score: float | None = None  # the multi-task network's calcification grade, 0 to 4
    stents: tuple[Stent, ...] = ()
    quality: ImageQuality | None = None  # None without an aortic root
    calcium: CalciumScore | None = None
    why_no_calcium: str = "No unenhanced scan was given."  # an ASCII sentence; it counts only when `calcium` is None

    @property
    def segment_involvement(self) -> int:
        """How many segments have plaque. Under an N there may be more."""
        return sum(finding.involved for finding in self.segments)

    @property
    def plaque(self) -> PlaqueVolume | None:
        """In the graded segments; None when there are none."""
        volumes = [finding.plaque for finding in self.segments if finding.plaque]
        return sum(volumes, PlaqueVolume()) if volumes else None

    @property
    def obstruction_probability(self) -> float | None:
        """That some segment has 50 % or more. None for N, where a low figure would pass for a normal result."""
        clear = [1 - each.grading.obstruction_probability for each in self.segments if each.grading]
        return None if self.cad_rads.category == "N" else 1 - float(np.prod(clear))
