"""The profile network's reading of a straightened vessel."""

from dataclasses import dataclass, fields

import numpy as np
from scipy.ndimage import gaussian_filter1d, uniform_filter1d
from scipy.special import expit

from ai_core.geometry.arrays import Array, Profile
from ai_core.geometry.mpr import VesselView, points_in
from ai_core.grading.inputs import profile_input
from ai_core.models.bundle import Network
from ai_core.models.engine import Engine

CONTEXT = points_in(22)  # the network's reach along the vessel
UNREADABLE_FROM = 0.85  # in simulation, a third of the obstructions go unseen above this
_SMEARED_FROM = 0.72
_HOPELESS_DOUBT = 0.3  # expected error, as a share of the diameter


@dataclass(frozen=True, eq=False)
class Measured:
    """One value for each point of a vessel. `soft`, `calcium` and `unreadable` are probabilities."""

    lumen_mm: Profile
    reference_mm: Profile
    stenosis: Profile
    soft: Profile
    calcium: Profile
    unreadable: Profile
    doubt: Profile  # the error to expect in `stenosis`

    @property
    def smeared(self) -> Profile:
        """`unreadable` over 12 mm. A long stretch in doubt is worse than a short one."""
        return uniform_filter1d(self.unreadable, points_in(12))

    @property
    def blurred(self) -> Profile:
        return (self.unreadable > UNREADABLE_FROM) | (self.smeared > _SMEARED_FROM) | (self.doubt > _HOPELESS_DOUBT)

    @property
    def degraded(self) -> Profile:
        return self.unreadable > 0.5

    def part(self, points: slice | Array) -> Measured:
        return Measured(*(getattr(self, field.name)[points] for field in fields(self)))

    def then(self, other: Measured) -> Measured:
        return Measured(*(np.append(getattr(self, field.name), getattr(other, field.name)) for field in fields(self)))


def read_along(engine: Engine, network: Network, inputs: Array, start: int) -> Array:
    """A network's rows, as the mean over four quarter turns. Points long before `start` repeat the first one read."""
    count, first = inputs.shape[1], max(start - CONTEXT, 0)
    sections = np.pad(inputs[None, :, first:], ((0, 0), (0, 0), (0, (count - first) % 2), (0, 0), (0, 0)), "edge")
    turned = (
        sections,
        sections[..., ::-1, ::-1],
        sections[..., ::-1].swapaxes(3, 4),
        sections[..., ::-1, :].swapaxes(3, 4),
    )
    rows = np.mean([outputs[0][0] for outputs in engine.run_each(network, turned)], axis=0)
    return gaussian_filter1d(np.pad(rows[:, : count - first], ((0, 0), (first, 0)), "edge"), 0.8, axis=1)


def measure(engine: Engine, view: VesselView, start: int, lumen_hu: float) -> Measured:
    rows = read_along(engine, Network.PROFILE, profile_input(view, lumen_hu), start)
    lumen, reference, stenosis, soft, calcium, doubt, unreadable = rows
    soft, calcium, unreadable = expit([soft, calcium, unreadable])
    return Measured(lumen.clip(0), reference.clip(0), stenosis.clip(0, 1), soft, calcium, unreadable, doubt.clip(0))
