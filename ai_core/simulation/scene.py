"""One simulated patient, who can be scanned in any box, at any contrast, by any scanner."""

from dataclasses import astuple, dataclass

import numpy as np

from ai_core.findings.segments import Dominance
from ai_core.geometry.arrays import Array, Point
from ai_core.geometry.mpr import MPR_MM
from ai_core.geometry.volume import Grid, Volume
from ai_core.simulation.chest import FIELD_GRID, Chest, random_chest
from ai_core.simulation.disease import DiseasedArtery, add_disease, without_disease
from ai_core.simulation.kernels import blend_tubes, paint_chest
from ai_core.simulation.scanner import Motion, Scanner
from ai_core.simulation.shapes import Random, capsules, tube_distance
from ai_core.simulation.vessels import (
    lead_in,
    random_arteries,
    random_chamber_strands,
    random_lung_vessels,
    random_soft_strands,
    random_veins,
)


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
    def random(cls, rng: Random, lowest_aorta_hu: float) -> "Contrast":
        uniform = rng.uniform
        aorta = float(np.exp(uniform(np.log(lowest_aorta_hu), np.log(750))))
        right = 45 + (aorta - 45) * rng.choice([uniform(0.08, 0.5), uniform(0.3, 1.0), uniform(0.8, 1.4)])
        return cls(
            fat=rng.choice([uniform(-125, -60), uniform(-90, 10)], p=[0.7, 0.3]),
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
            fading_per_mm=uniform(0, 0.003),
        )


@dataclass(frozen=True, eq=False)
class Scene:
    chest: Chest
    arteries: list[DiseasedArtery]
    dominance: Dominance
    veins: Array  # capsules, as are the next four
    lung_vessels: Array
    chamber_strands: Array
    soft_strands: Array
    fat_sleeves: Array  # keep arteries apart from the blood pools that they pass

    @classmethod
    def random(cls, rng: Random, lesion_categories: list[int], unseen_shapes: bool = False) -> "Scene":
        chest = random_chest(rng)
        healthy, dominance = random_arteries(rng, chest)
        arteries = without_disease(rng, healthy)
        add_disease(rng, arteries, lesion_categories, unseen_shapes)
        sleeve_mm = rng.uniform(0, min(chest.fat_mm, 3.0))
        sleeves = [
            capsules(a.points[::4], a.radius_mm[::4] + sleeve_mm * np.linspace(1, 0, len(a.points))[::4])
            for a in healthy
            if a.radius_mm[0] > 1.3 and sleeve_mm > 0.6
        ]
        others = random_veins(rng, chest, healthy), random_lung_vessels(rng, chest), random_chamber_strands(rng, chest)
        return cls(
            chest,
            arteries,
            dominance,
            *others,
            random_soft_strands(rng, healthy),
            np.vstack([np.empty((0, 9)), *sleeves]),
        )

    def scan(
        self, rng: Random, low_mm: Point, high_mm: Point, contrast: Contrast, scanner: Scanner, motions: list[Motion]
    ) -> Volume:
        grid = scanner.render_grid(low_mm, high_mm)
        image = self.render(rng, grid, contrast)
        for motion in motions:
            motion.apply(rng, image, grid)
        return scanner.acquire(rng, image, grid)

    def render(self, rng: Random, grid: Grid, contrast: Contrast, unrest: Motion | None = None) -> Array:
        """The true image. `unrest` moves only what surrounds the arteries, which stay sharp."""
        edge_mm = float(grid.spacing_mm.max())
        image, solid, outside_aorta = np.empty((3, *grid.shape), np.float32)
        start, step = FIELD_GRID.to_index(grid.affine[:3, 3]), grid.spacing_mm / FIELD_GRID.spacing_mm
        paint_chest(image, solid, outside_aorta, self.chest.fields, start, step, np.array(astuple(contrast)), edge_mm)
        nearest = np.empty((2, *grid.shape), np.float32)

        def paint(tubes: list[Array], allowed: Array) -> None:
            distance = tube_distance(grid, np.vstack([np.empty((0, 9)), *tubes]), edge_mm / 2, nearest)
            blend_tubes(image, distance, nearest, allowed, edge_mm)

        def filled(tubes: Array, hu: Array | float) -> Array:
            return np.column_stack([tubes[:, :8], np.broadcast_to(hu, len(tubes))])

        strands_hu = contrast.muscle + self.chamber_strands[:, 8] * 1.7 * contrast.right_heart
        paint([filled(self.chamber_strands, strands_hu)], outside_aorta - solid)
        paint([filled(self.fat_sleeves, contrast.fat)], solid)
        paint([self.soft_strands], solid)
        paint([filled(self.veins, contrast.veins), filled(self.lung_vessels, contrast.left_heart)], solid)
        if unrest:
            unrest.apply(rng, image, grid)
        walls, lumens = [], []
        for artery in self.arteries:
            healthy, plaque = artery.healthy, artery.wall_radius_mm > 0
            wall = capsules(
                healthy.points,
                np.where(plaque, artery.wall_radius_mm, healthy.radius_mm + 0.22 * contrast.aortic_wall_mm),
                np.where(plaque, artery.plaque_hu, 45),
            )
            walls.append(wall)
            fading = np.exp(-contrast.fading_per_mm * MPR_MM * (np.arange(len(plaque)) + healthy.origin))
            hu = 45 + (contrast.aorta - 45) * contrast.artery_share * fading * artery.filling
            lumen = capsules(artery.lumen_points, artery.lumen_radius_mm, hu)
            lumens.append(lumen[lumen[:, 6:8].max(axis=1) > 0.02])
            if artery.parent is None:
                mouth = np.vstack([lead_in(healthy, 2.0), artery.lumen_points[:1]])
                lumens.append(capsules(mouth, artery.lumen_radius_mm[0], hu[0]))
        paint(walls, outside_aorta)
        paint([deposit for artery in self.arteries for deposit in artery.calcium], outside_aorta)
        paint(lumens, outside_aorta)
        return image
