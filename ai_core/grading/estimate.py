"""From the three graders' opinions on one place to one estimate, by the bundle's calibration."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from ai_core.geometry.arrays import Array
from ai_core.grading.inputs import CLASS_BOUNDS
from ai_core.models.settings import Calibration

_FLAGGED_FROM = 0.25  # probability


@dataclass(frozen=True)
class Suspect:
    """A place that may be a lesion. The graders' stenoses are shares of the diameter."""

    at: int
    measured: float
    convmixer: float
    multi_task: float
    doubt: float  # the error that the measurement expects of itself
    plaque: float  # the measurement's probability of any
    closed: float  # the ConvMixer's probability of an occlusion

    @property
    def votes(self) -> Array:
        return np.array([self.measured, self.convmixer, self.multi_task])

    @property
    def presence_terms(self) -> Array:
        plaque, networks = logit(np.clip(self.plaque, 0.01, 0.999)), np.minimum(self.votes[1:], 0.5)
        return np.array([1, plaque, self.measured, self.doubt, *networks])

    @property
    def stenosis_terms(self) -> Array:
        """The last undoes a pull towards the middle, which the measurement shows where it is unsure."""
        return np.array([1, *self.votes, self.doubt, np.tanh((self.measured - 0.45) / 0.15)])

    @property
    def spread_terms(self) -> Array:
        return np.array([1, self.doubt])

    @property
    def occlusion_terms(self) -> Array:
        return np.array([1, self.measured - 0.9, self.closed - 0.5])


@dataclass(frozen=True)
class Estimate:
    presence: float  # the probability that there is a lesion
    stenosis: float  # if there is: the middle of a logistic distribution
    spread: float  # and its scale
    occlusion: float  # the probability that the lumen is closed

    @classmethod
    def of(cls, suspect: Suspect, calibration: Calibration) -> Estimate:
        return cls(
            float(expit(suspect.presence_terms @ calibration.presence)),
            float(suspect.stenosis_terms @ calibration.stenosis),
            float(suspect.spread_terms @ calibration.spread),
            float(expit(suspect.occlusion_terms @ calibration.occlusion)),
        )

    @property
    def obstruction(self) -> float:
        """The probability of a stenosis of 50 % or more."""
        return self.presence * float(expit((self.stenosis - CLASS_BOUNDS[2]) / self.spread))

    def remark(self, obstructive: bool) -> str:
        """Set when a lesion that is reported on one side of 50 % could well be on the other."""
        doubted = abs(self.obstruction - obstructive) >= _FLAGGED_FROM
        return f"may be {'under 50 %' if obstructive else '50 % or more'}" if doubted else ""

    def likely_range(self, percent: int) -> tuple[int, int]:
        """The percent stenosis lies within this for four lesions in five. It always takes in the one reported."""
        low, high = np.round(100 * (self.stenosis + self.spread * logit(np.array([0.1, 0.9])))).clip(0, 100)
        return min(int(low), percent), max(int(high), percent)
