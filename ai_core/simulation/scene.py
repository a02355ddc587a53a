"""One simulated patient, who can be scanned in any box, at any contrast, by any scanner."""

from dataclasses import dataclass, field

import numpy as np

from ai_core.findings.segments import Dominance
from ai_core.geometry.arrays import Array, Point
from ai_core.geometry.mpr import MPR_MM
from ai_core.geometry.volume import Grid, Volume
from ai_core.simulation.arteries import lead_in, random_arteries
from ai_core.simulation.body import Body, Contrast
from ai_core.simulation.chest import Chest
from ai_core.simulation.disease import DiseasedArtery, add_disease, without_disease
from ai_core.simulation.kernels import blend_tubes
from ai_core.simulation.look_alikes import (
    random_chamber_strands,
    random_lung_vessels,
    random_soft_strands,
    random_stray_calcium,
    random_veins,
)
from ai_core.simulation.motion import Motion
from ai_core.simulation.scanner import Scanner
from ai_core.simulation.shapes import NO_CAPSULES, Random, capsules, tube_distance
from ai_core.simulation.surgery import Surgery


@dataclass(frozen=True, eq=False)
class Scene:
    body: Body
    arteries: list[DiseasedArtery]
    dominance: Dominance
    veins: Array  # capsules, as are the next five
    lung_vessels: Array
    chamber_strands: Array
    soft_strands: Array
    stray_calcium: Array
    fat_sleeves: Array  # keep arteries apart from the blood pools that they pass
    surgery: Surgery = field(default_factory=Surgery)

    @classmethod
    def random(
        cls, rng: Random, body: Body, lesion_categories: list[int], stents: int = 0, unseen_shapes: bool = False
    ) -> Scene:
        heart = body.heart
        healthy, dominance = random_arteries(rng, heart)
        arteries = without_disease(rng, healthy)
        add_disease(rng, arteries, lesion_categories, stents, unseen_shapes)
        sleeve_mm = rng.uniform(0, min(heart.fat_mm, 3.0))
        sleeves = [
            capsules(a.points[::4], a.radius_mm[::4] + sleeve_mm * np.linspace(1, 0, len(a.points))[::4])
            for a in healthy
            if a.radius_mm[0] > 1.3 and sleeve_mm > 0.6
        ]
        return cls(
            body,
            arteries,
            dominance,
            random_veins(rng, heart, healthy),
            random_lung_vessels(rng, body) if isinstance(body, Chest) else NO_CAPSULES,  # a real chest has its own
            random_chamber_strands(rng, body) if isinstance(body, Chest) else NO_CAPSULES,
            random_soft_strands(rng, healthy),
            random_stray_calcium(rng, heart),
            np.vstack([NO_CAPSULES, *sleeves]),
        )

    def scan(
        self, rng: Random, low_mm: Point, high_mm: Point, contrast: Contrast, scanner: Scanner, motions: list[Motion]
    ) -> Volume:
        grid = scanner.render_grid(low_mm, high_mm)
        image = self.render(rng, grid, contrast)
        for motion in motions:
            motion.apply(rng, image, grid, scanner.slabs(grid))
        return self.acquire(rng, image, grid, scanner)

    def acquire(self, rng: Random, image: Array, grid: Grid, scanner: Scanner) -> Volume:
        scan = scanner.acquire(rng, image, grid)
        np.add(scan.values, self.body.grain(scan.grid), out=scan.values, casting="unsafe")
        return scan

    def render(self, rng: Random, grid: Grid, contrast: Contrast, unrest: Motion | None = None) -> Array:
        """The true image. `unrest` moves only what surrounds the arteries, which stay sharp."""
        edge_mm = float(grid.spacing_mm.max())
        image, solid, outside_aorta = self.body.paint(grid, contrast)
        nearest = np.empty((2, *grid.shape), np.float32)

        def paint(tubes: list[Array], allowed: Array) -> None:
            if len(every := np.vstack([NO_CAPSULES, *tubes])):
                blend_tubes(image, tube_distance(grid, every, edge_mm / 2, nearest), nearest, allowed, edge_mm)

        def filled(tubes: Array, hu: Array | float) -> Array:
            return np.column_stack([tubes[:, :8], np.broadcast_to(hu, len(tubes))])

        strands_hu = contrast.muscle + self.chamber_strands[:, 8] * 1.7 * contrast.right_heart
        paint([filled(self.chamber_strands, strands_hu)], outside_aorta - solid)
        grafts = self.surgery.grafts
        pedicles = [capsules(g.points[20:-25:4], g.radius_mm + g.fat_mm, contrast.fat) for g in grafts]
        paint([filled(self.fat_sleeves, contrast.fat), *pedicles], solid)
        paint([self.soft_strands], solid)
        veins = filled(self.veins, 45 + (contrast.veins - 45) * self.veins[:, 8])
        paint([veins, filled(self.lung_vessels, contrast.left_heart)], solid)
        paint([self.stray_calcium], outside_aorta)
        if unrest:
            unrest.apply(rng, image, grid, [slice(0, len(image))])
        walls = [capsules(g.points, g.radius_mm + 0.4, 45) for g in grafts]
        lumens = [capsules(g.points, g.radius_mm, 45 + (contrast.aorta - 45) * contrast.artery_share) for g in grafts]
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
        paint([core for artery in self.arteries for core in artery.cores], outside_aorta)
        paint([deposit for artery in self.arteries for deposit in artery.calcium], outside_aorta)
        paint(lumens, outside_aorta)
        paint([self.surgery.metal, *(mesh for artery in self.arteries for mesh in artery.struts)], outside_aorta)
        return image
