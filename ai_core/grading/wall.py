"""The wall network's reading of a straightened vessel: its plaque and its stents."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from scipy import ndimage
from scipy.special import expit

from ai_core.findings.plaque import POSITIVE_REMODELLING_FROM, Feature, PlaqueVolume
from ai_core.geometry.arrays import Array, Profile
from ai_core.geometry.mpr import MPR_MM, VesselView, points_in
from ai_core.grading.inputs import wall_input
from ai_core.grading.measurement import read_along
from ai_core.models.bundle import Network
from ai_core.models.engine import Engine

_SHORTEST_STENT = points_in(6)  # makers' shortest is 8 mm
_STENT_FROM = 0.98  # probability, over that length
_LOW_ATTENUATION_FROM, _SPOTTY_FROM = 0.85, 0.5  # probabilities; noise passes for the first


@dataclass(frozen=True, eq=False)
class Wall:
    """One value for each point of a vessel. `stent`, `low_attenuation` and `spotty` are probabilities."""

    stent: Profile
    stent_stenosis: Profile  # it means nothing outside a stent
    stent_doubt: Profile  # the error to expect in that
    remodelling: Profile
    low_attenuation: Profile
    spotty: Profile
    non_calcified_mm2: Profile
    low_attenuation_mm2: Profile
    calcified_mm2: Profile

    @classmethod
    def read(cls, engine: Engine, view: VesselView, start: int, lumen_hu: float) -> Wall:
        rows = read_along(engine, Network.WALL, wall_input(view, lumen_hu), start)
        rows[[0, 4, 5]] = expit(rows[[0, 4, 5]])
        rows[1] = rows[1].clip(0, 1)
        rows[0, : start + points_in(2.5) * bool(start)] = 0  # up to here a branch shows its parent's stent
        return cls(*rows.clip(0))

    def part(self, points: slice) -> Wall:
        return Wall(*(getattr(self, field.name)[points] for field in fields(self)))

    @cached_property
    def stents(self) -> list[slice]:
        runs = ndimage.find_objects(ndimage.label(ndimage.median_filter(self.stent, points_in(3)) > 0.5)[0])
        return [run for (run,) in runs if (self.stent[run] > _STENT_FROM).sum() >= _SHORTEST_STENT]

    @cached_property
    def stented(self) -> Array:
        inside = np.zeros(len(self.stent), bool)
        for stent in self.stents:
            inside[stent] = True
        return inside

    def features(self, points: slice) -> tuple[Feature, ...]:
        present = {
            Feature.LOW_ATTENUATION: self.low_attenuation[points].max() > _LOW_ATTENUATION_FROM,
            Feature.POSITIVE_REMODELLING: self.remodelling_index(points) > POSITIVE_REMODELLING_FROM,
            Feature.SPOTTY_CALCIUM: self.spotty[points].max() > _SPOTTY_FROM,
        }
        return tuple(feature for feature, seen in present.items() if seen)

    def remodelling_index(self, points: slice) -> float:
        return round(float(np.quantile(self.remodelling[points], 0.8)), 2)

    def volume(self, points: Array) -> PlaqueVolume:
        areas = self.non_calcified_mm2, np.minimum(self.low_attenuation_mm2, self.non_calcified_mm2), self.calcified_mm2
        return PlaqueVolume(*(float(area[points & ~self.stented].sum()) * MPR_MM for area in areas))
