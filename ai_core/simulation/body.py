"""What simulated arteries are laid into: a simulated chest, or a real one. The origin is the centre of the sinuses."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ai_core.geometry.arrays import Array, Point
from ai_core.geometry.volume import Grid, Volume
from ai_core.simulation.shapes import FAR_MM, Random


@dataclass(frozen=True)
class Contrast:
    """How bright each tissue is, in HU unless named otherwise. `paint_chest` reads the first twelve in this order."""

    fat: float
    muscle: float
    lung: float
    right_heart: float
    left_heart: float
    aorta: float
    marrow: float
    cortex: float
    swirl: float  # unmixed contrast in the right heart
    mottle: float
    aortic_wall_mm: float
    valve_share: float  # how clearly the aortic valve shows
    veins: float
    artery_share: float  # enhancement at the ostia, relative to the aorta's
    fading_per_mm: float

    @classmethod
    def random(cls, rng: Random) -> Contrast:
        uniform = rng.uniform
        aorta = rng.triangular(200, 350, 800)
        right = 45 + (aorta - 45) * rng.choice([uniform(0.08, 0.5), uniform(0.3, 1.0), uniform(0.8, 1.4)])
        return cls(
            fat=float(rng.choice([uniform(-125, -60), uniform(-90, 10), uniform(10, 60)], p=[0.68, 0.27, 0.05])),
            muscle=45 + (aorta - 45) * uniform(0.02, 0.24),
            lung=uniform(-920, -720),
            right_heart=right,
            left_heart=aorta * uniform(0.85, 1.08),
            aorta=aorta,
            marrow=uniform(100, 330),
            cortex=uniform(450, 1200),
            swirl=right * uniform(0.01, 0.16),
            mottle=uniform(2, 22),
            aortic_wall_mm=uniform(0.6, 1.6),
            valve_share=uniform(0.1, 0.9),
            veins=45 + (aorta - 45) * uniform(0.08, 0.75),
            artery_share=uniform(0.8, 1.12),
            fading_per_mm=uniform(0, 0.004),
        )


@dataclass(frozen=True, eq=False)
class Heart:
    """The surfaces that vessels run on, as signed distances, and the landmarks that steer them."""

    epicardium: Volume  # the outside of the heart and great vessels
    ventricles: Volume  # the ventricles alone, as if the base did not cut them off
    aorta: Volume
    base_mm: Point  # centre of the mitral valve
    axes: Array  # rows: to the apex, to the septum, to the anterior wall
    length_mm: float  # from the base to the apex
    sinus_directions: Array  # rows: from the root's centre through the left and the right ostium
    fat_mm: float

    def on_ventricles(self, level: float, angle_deg: float) -> Point:
        """The surface point at a share of the way to the apex and an angle from the septum (90 is anterior)."""
        angle = np.radians(angle_deg)
        outward = np.cos(angle) * self.axes[1] + np.sin(angle) * self.axes[2]
        ray = self.base_mm + level * self.length_mm * self.axes[0] + np.arange(0, 95, 0.5)[:, None] * outward
        return ray[np.argmax(self.ventricles.sample(ray, FAR_MM) > 0)]


class Body(Protocol):
    @property
    def heart(self) -> Heart: ...

    def contrast(self, rng: Random) -> Contrast: ...

    def paint(self, grid: Grid, contrast: Contrast) -> Array:
        """(3, *grid.shape): HU without coronary vessels, each voxel's share that is not blood, and not aorta."""

    def grain(self, grid: Grid) -> Array | float:
        """Noise and fine detail that the body brings with it, in HU."""
