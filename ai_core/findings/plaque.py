"""What the artery's wall holds: plaque, its high-risk features, and stents."""

from dataclasses import dataclass
from enum import StrEnum

from ai_core.findings.segments import Segment
from ai_core.geometry.arrays import Points
from ai_core.geometry.curves import arc_length

LOW_ATTENUATION_HU = 30
LOW_ATTENUATION_FROM_MM2 = 1.0  # of a cross-section
POSITIVE_REMODELLING_FROM = 1.1  # the outer diameter, over the healthy one
SPOTTY_UNDER_MM = 3.0


class Feature(StrEnum):
    """Two of these in one plaque make it high-risk. The fourth of CAD-RADS, the napkin ring, is not assessed."""

    LOW_ATTENUATION = "low_attenuation"
    POSITIVE_REMODELLING = "positive_remodelling"
    SPOTTY_CALCIUM = "spotty_calcium"


@dataclass(frozen=True)
class PlaqueVolume:
    non_calcified_mm3: float = 0.0
    low_attenuation_mm3: float = 0.0  # a part of the non-calcified
    calcified_mm3: float = 0.0

    @property
    def total_mm3(self) -> float:
        return self.non_calcified_mm3 + self.calcified_mm3

    def __add__(self, other: PlaqueVolume) -> PlaqueVolume:
        return PlaqueVolume(
            self.non_calcified_mm3 + other.non_calcified_mm3,
            self.low_attenuation_mm3 + other.low_attenuation_mm3,
            self.calcified_mm3 + other.calcified_mm3,
        )


@dataclass(frozen=True, eq=False)
class Stent:
    segments: tuple[Segment, ...]  # from the ostium on, all in one vessel
    centerline_mm: Points  # a stretch of that vessel's own points
    diameter_mm: float
    readable: bool  # whether its lumen could be graded

    @property
    def length_mm(self) -> float:
        return float(arc_length(self.centerline_mm)[-1])
