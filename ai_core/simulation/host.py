"""A real contrast-enhanced chest CT, prepared to take simulated arteries in place of its own."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage
from scipy.optimize import minimize
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from ai_core.anatomy.aorta import Aorta, find_aortas
from ai_core.errors import UnsuitableInput
from ai_core.geometry.arrays import Array, Point, Points
from ai_core.geometry.curves import arc_length, at_length, unit
from ai_core.geometry.volume import Grid, Volume
from ai_core.simulation.body import Contrast, Heart
from ai_core.simulation.chest import Chest, random_chest
from ai_core.simulation.kernels import AORTA, LEFT_BLOOD, MUSCLE, RIGHT_BLOOD
from ai_core.simulation.shapes import FAR_MM, Random, coordinates

_FIELD_MM = 1.3
_TISSUE_HU = 60.0  # enhancement is measured from here
_TEMPLATE_SEED = 1  # a simulated chest of middling build
_FLOOR_MM = 10
_ZONE_MM = (-6, 15)  # from the epicardium: wherever the scan's own coronaries could be


def _fit(template: Chest, coarse: Volume, aorta: Aorta) -> tuple[float, Array]:
    """The misfit and the affine of the simulated heart when laid over the real one, its root on this aorta."""
    rng, heart = np.random.default_rng(0), template.heart
    every = template.grid.to_lps(np.indices(template.grid.shape).reshape(3, -1).T[::7])
    left, right, root, muscle = (template.fields[..., i].ravel()[::7] for i in (LEFT_BLOOD, RIGHT_BLOOD, AORTA, MUSCLE))
    outside, near = heart.epicardium.values.ravel()[::7], heart.ventricles.values.ravel()[::7]
    regions = [
        (left < -1) & (near < 15),
        (root < -1) & (np.linalg.norm(every, axis=1) < 35),
        (near < 0) & (outside < -1) & (left > 1) & (left < 8) & (right > 1),
        (outside < -1) & (near < 5),
        (outside > 2) & (outside < 8) & (near < 12) & (muscle > 0),
    ]
    points = np.stack([rng.choice(every[region], 500) for region in regions])
    along = arc_length(aorta.axis_mm)[np.linalg.norm(aorta.axis_mm - aorta.root_mm, axis=1).argmin()]

    def affine(p: Array) -> Array:
        matrix = np.eye(4)
        matrix[:3, :3] = (
            Rotation.from_rotvec(p[:3] * 0.3).as_matrix() @ heart.axes.T * np.exp(p[3:6] * 0.3) @ heart.axes
        )
        matrix[:3, 3] = at_length(aorta.axis_mm, along + 12 * p[6])
        return matrix

    def misfit(p: Array) -> float:
        matrix = affine(p)
        hu = coarse.sample(points @ matrix[:3, :3].T + matrix[:3, 3])
        blood = np.interp(hu[:3], np.interp([0.3, 0.9], [0, 1], [_TISSUE_HU, aorta.lumen_hu]), [0, 1]).mean(axis=1)
        soft = np.interp(hu[3:], [-40, 30], [0, 1]).mean(axis=1)
        return float(0.02 * p @ p - blood @ [1, 1, -0.7] - soft @ [2, -2])

    start = min(rng.normal(0, 0.6, (400, 7)), key=misfit)
    best = minimize(misfit, start, method="Powell", options={"xtol": 0.02, "ftol": 1e-3})
    return best.fun, affine(best.x)


def _signed_distance(inside: Array) -> Array:
    distance = ndimage.distance_transform_edt(~inside, _FIELD_MM) - ndimage.distance_transform_edt(inside, _FIELD_MM)
    return ndimage.gaussian_filter(distance.clip(-FAR_MM, FAR_MM).astype(np.float32), 1.0)


def _distance_to_wall(aorta: Aorta, root_mm: Point, grid: Grid) -> Array:
    points = grid.to_lps(np.moveaxis(np.indices(grid.shape), 0, -1)) + root_mm
    near, wall = np.linalg.norm(points - root_mm, axis=-1) < 45, aorta.wall_mm.reshape(-1, 3)
    nearest = KDTree(wall).query(points[near])[1]
    centre = aorta.axis_mm[nearest // aorta.wall_mm.shape[1]]
    distance = np.full(grid.shape, FAR_MM, np.float32)
    distance[near] = np.linalg.norm(points[near] - centre, axis=1) - np.linalg.norm(wall[nearest] - centre, axis=1)
    return distance


def _real_heart(template: Heart, to_scan: Array, smooth: Volume, aorta: Aorta, root_mm: Point) -> Heart:
    """The template's landmarks, with the real surface wherever fat or lung shows it."""
    linear = to_scan[:3, :3]
    to_host = np.block([[linear, np.zeros((3, 1))], [np.eye(4)[3]]])
    ventricles, modelled = (Volume(v.values, to_host @ v.affine) for v in (template.ventricles, template.epicardium))
    grid = Grid.axial(np.array([-90.0, -100.0, -125.0]), np.array([130.0, 90.0, 55.0]), _FIELD_MM)
    hu, expected = smooth.resample(grid).values, modelled.resample(grid, FAR_MM).values
    wall = _distance_to_wall(aorta, root_mm, grid)
    blood = ndimage.binary_opening(hu > (_TISSUE_HU + aorta.lumen_hu) / 2, iterations=3)
    solid = ndimage.binary_opening((hu > 15) & (expected < 6), iterations=3) | (expected < -12) | (wall < 0)
    epicardium = _signed_distance(solid | ndimage.binary_dilation(blood & (expected < 20)))
    below_scan = smooth.grid.bounds_mm[0][2] + _FLOOR_MM - coordinates(grid)[2]  # arteries must stay in sight
    epicardium = np.maximum(epicardium, below_scan)
    ventricles = Volume(np.maximum(ventricles.resample(grid, FAR_MM).values, below_scan), grid.affine)
    to_apex = linear @ template.axes[0]
    anterior = unit(np.cross(linear @ template.axes[1], to_apex))
    return Heart(
        Volume(epicardium, grid.affine),
        ventricles,
        Volume(wall, grid.affine),
        linear @ template.base_mm,
        np.array([unit(to_apex), np.cross(unit(to_apex), anterior), anterior]),
        template.length_mm * float(np.linalg.norm(to_apex)),
        unit(template.sinus_directions @ linear.T),
        3.0,
    )


@dataclass(frozen=True, eq=False)
class Host:
    """Positions are the scan's, less its aortic root's."""

    heart: Heart
    smooth: Volume  # without noise, and without its own coronary vessels
    detail: Volume  # what smoothing took away
    own_vessels: Volume  # 1 where they were
    lumen_hu: float
    fat_hu: float

    @classmethod
    def of(cls, scan: Volume) -> Host:
        aortas = find_aortas(scan)
        if not aortas:
            raise UnsuitableInput("no_aorta", "The scan cannot take simulated arteries: its aorta was not found.")
        values = ndimage.gaussian_filter(scan.values.astype(np.float32), 0.7 / scan.grid.spacing_mm)
        template = random_chest(np.random.default_rng(_TEMPLATE_SEED))
        coarse = Volume(values.clip(-120), scan.affine).resample(Grid.axial(*scan.grid.bounds_mm, 2.5))
        (_, to_scan), aorta = min(((_fit(template, coarse, a), a) for a in aortas), key=lambda fit: fit[0][0])
        affine = scan.affine.copy()
        affine[:3, 3] -= to_scan[:3, 3]
        smooth = Volume(values, affine)
        heart = _real_heart(template.heart, to_scan, smooth, aorta, to_scan[:3, 3])

        height, near = (field.resample(smooth.grid, FAR_MM).values for field in (heart.epicardium, heart.ventricles))
        around = (height > 0.5) & (height < _ZONE_MM[1]) & (near < 25) & (values > -200)
        fat_hu = float(np.percentile(values[around], 30).clip(-120, -50))
        without = ndimage.grey_opening(values.clip(fat_hu), (7 / scan.grid.spacing_mm).astype(int).clip(3))
        in_lung = ndimage.uniform_filter(values, (7 / scan.grid.spacing_mm).astype(int)) < -400
        own = ndimage.gaussian_filter(around & ~in_lung & (values > without + 45), 1 / scan.grid.spacing_mm, output="f")
        own = np.minimum(3 * own, 1) * height.clip(0, 1)
        cleared = values + own * np.minimum(without - values, 0)
        padded = (4 - height).clip(0, 1) * (near < 15) * (values < fat_hu - 60)  # room for arteries under the lung
        cleared += padded * (fat_hu - cleared)
        detail = Volume((scan.values - values) * (1 - padded), affine)
        return cls(heart, Volume(cleared, affine), detail, Volume(own, affine), aorta.lumen_hu, fat_hu)

    def varied(self, rng: Random) -> Host:
        """With its ostia somewhere else in their sinuses."""
        directions = unit(self.heart.sinus_directions + rng.normal(0, 0.12, (2, 3)))
        return replace(self, heart=replace(self.heart, sinus_directions=directions))

    def in_coronary_zone(self, points: Points) -> Array:
        """Where vessels of its own may be left, so that nothing may be learnt about the background."""
        height, near = self.heart.epicardium.sample(points, FAR_MM), self.heart.ventricles.sample(points, FAR_MM)
        return (height > _ZONE_MM[0]) & (height < _ZONE_MM[1]) & (near < 25) & (self.smooth.sample(points) > -500)

    def in_blood(self, points: Points) -> Array:
        """Where an artery would be lost in a chamber, since motion has closed the groove that it should run in."""
        return self.smooth.sample(points) > _TISSUE_HU + 0.7 * (self.lumen_hu - _TISSUE_HU)

    def contrast(self, rng: Random) -> Contrast:
        return replace(Contrast.random(rng), fat=self.fat_hu)

    def paint(self, grid: Grid, contrast: Contrast) -> Array:
        """The scan with its blood as bright as `contrast` has it. The heart's muscle gains less than blood does."""
        hu = self.smooth.resample(grid).values
        share = (hu - _TISSUE_HU) / (self.lumen_hu - _TISSUE_HU)
        hu += share.clip(0, 1) ** 1.3 * np.float32(contrast.aorta - self.lumen_hu)
        outside_aorta = (self.heart.aorta.resample(grid, FAR_MM).values + 1).clip(0, 1)
        blood = (3 * share - 1.5).clip(0, 1)
        return np.stack([hu, (1 - blood) * outside_aorta, np.maximum(outside_aorta, 1 - blood)])

    def grain(self, grid: Grid) -> Array:
        return self.detail.resample(grid, 0.0).values
