"""The result of analysing one volume: all that reporting needs, so that it never runs a network."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any

import numpy as np

from ai_core.findings.segments import Segment
from ai_core.findings.tree import CoronaryTree, Ending, Vessel
from ai_core.geometry.arrays import Array, Point, Points, Profile
from ai_core.geometry.mpr import MPR_MM, VesselView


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


@dataclass(frozen=True)
class ModelInfo:
    name: str
    checksum: str  # SHA-256 in hex; changes with the weights
    trained_on: str  # one ASCII sentence, for every result
    evaluated_on_patients: bool
    evaluated_on: str = ""  # which patients, in ASCII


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

    @property
    def obstruction_probability(self) -> float | None:
        """That some segment has 50 % or more. None for N, where a low figure would pass for a normal result."""
        clear = [1 - each.grading.obstruction_probability for each in self.segments if each.grading]
        return None if self.cad_rads.category == "N" else 1 - float(np.prod(clear))

    def as_json(self) -> dict[str, Any]:
        """The analysis' part of `findings.json`."""
        return {
            "schema": 1,
            "cad_rads": {"category": self.cad_rads.category, "text": self.cad_rads.text},
            "obstruction_probability": rounded(self.obstruction_probability, 3),
            "dominance": self.tree.dominance,
            "agatston": None,
            "notes": list(self.notes),
            "segments": [
                {
                    "number": int(finding.segment),
                    "name": finding.segment.label,
                    "status": finding.status,
                    "stenosis_percent": finding.stenosis_percent,
                    "reason": finding.reason,
                    "grading": finding.grading and {key: rounded(x, 3) for key, x in asdict(finding.grading).items()},
                    "centerline_lps_mm": rounded(finding.centerline_mm),
                }
                for finding in self.segments
            ],
            "vessels": [
                {
                    "name": reading.vessel.name,
                    "length_mm": round(len(reading.vessel.own_mm) * MPR_MM),
                    "ending": reading.ending,
                }
                for reading in self.readings
            ],
            "lesions": [
                {
                    "segment": int(lesion.segment),
                    "position_lps_mm": rounded(lesion.position_mm),
                    "stenosis_percent": lesion.stenosis_percent,
                    "plaque": lesion.plaque,
                    "length_mm": rounded(lesion.length_mm, 1),
                    "minimal_diameter_mm": rounded(lesion.minimal_diameter_mm),
                    "minimal_area_mm2": rounded(lesion.minimal_area_mm2),
                    "reference_diameter_mm": rounded(lesion.reference_diameter_mm),
                    "likely_percent": list(lesion.likely_percent),
                    "obstruction_probability": rounded(lesion.obstruction_probability, 3),
                }
                for lesion in self.lesions
            ],
            "root_lps_mm": rounded(self.tree.root_mm),
            "ostia_lps_mm": {"left": rounded(self.tree.left_ostium_mm), "right": rounded(self.tree.right_ostium_mm)},
            "multi_task_score": rounded(self.direct_score),
            "multi_task_calcification": rounded(self.calcification_score),
            "aorta_hu": rounded(self.lumen_hu),
            "model": {"name": self.model.name, "checksum": self.model.checksum, "trained_on": self.model.trained_on},
            "device": self.device,
            "timings_s": {stage: rounded(seconds) for stage, seconds in self.timings_s.items()},
        }


def rounded(value: Array | float | None, decimals: int = 2) -> Any:
    """A number or array as JSON."""
    return None if value is None else np.round(np.asarray(value, dtype=float), decimals).tolist()
