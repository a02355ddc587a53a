"""A random chest, as signed distance fields. The origin is the centre of the aortic sinuses."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from ai_core.geometry.arrays import Array, Points
from ai_core.geometry.curves import unit
from ai_core.geometry.volume import Grid, Volume
from ai_core.simulation.body import Contrast, Heart
from ai_core.simulation.kernels import paint_chest
from ai_core.simulation.shapes import (
    FAR_MM,
    Random,
    capsules,
    coordinates,
    ellipsoid_distance,
    height_above,
    merge,
    noise_field,
    spline,
    tube_distance,
)

_AROUND_HEART = Grid.axial(np.array([-105.0, -105.0, -125.0]), np.array([135.0, 125.0, 75.0]), 1.7)
_WHOLE_CHEST = Grid.axial(np.array([-175.0, -145.0, -125.0]), np.array([195.0, 175.0, 75.0]), 1.7)
_REACH_MM = 14.0


@dataclass(frozen=True, eq=False)
class Chest:
    fields: Array  # (*grid.shape, 8), in the order of the kernels' constants
    grid: Grid
    heart: Heart

    def field(self, index: int) -> Volume:
        return Volume(self.fields[..., index], self.grid.affine)

    def contrast(self, rng: Random) -> Contrast:
        return Contrast.random(rng)

    def paint(self, grid: Grid, contrast: Contrast) -> Array:
        image, solid, outside_aorta = layers = np.empty((3, *grid.shape), np.float32)
        start, step = self.grid.to_index(grid.affine[:3, 3]), grid.spacing_mm / self.grid.spacing_mm
        hu = np.array(astuple(contrast))
        paint_chest(image, solid, outside_aorta, self.fields, start, step, hu, float(grid.spacing_mm.max()))
        return layers

    def grain(self, grid: Grid) -> float:
        return 0.0


class _Sculptor:
    """Places the parts of a typical heart, given in LPS mm, at a random pose, size and jitter."""

    def __init__(self, rng: Random, grid: Grid) -> None:
        self.rng, self.grid = rng, grid
        self.scale = rng.uniform(0.82, 1.2)
        self.pose = Rotation.from_euler("xyz", rng.uniform(-1, 1, 3) * [15, 15, 22], degrees=True).as_matrix()

    def place(self, points: object, jitter_mm: float = 0.0) -> Points:
        typical = np.array(points, float)
        return (typical + self.rng.normal(0, jitter_mm, typical.shape)) @ self.pose.T * self.scale

    def tube(self, knots: Sequence[Sequence[float]], jitter_mm: float = 1.5, size: float = 0.0) -> Array:
        """Distance to a smooth tube through knots of x, y, z and radius."""
        typical = np.array(knots, float)
        points = spline(self.place(typical[:, :3], jitter_mm), 7.0)
        radii = np.interp(np.linspace(0, len(knots) - 1, len(points)), np.arange(len(knots)), typical[:, 3])
        radii *= self.scale * (size or self.rng.uniform(0.85, 1.15))
        distance = tube_distance(self.grid, capsules(points, radii), _REACH_MM)
        return np.where(distance < _REACH_MM, distance, np.float32(FAR_MM))

    def chamber(self, centre: tuple[float, float, float], radii: tuple[float, float, float]) -> Array:
        sizes = np.array(radii) * self.scale * self.rng.uniform(0.85, 1.2, 3)
        return ellipsoid_distance(self.grid, self.place(centre, 1.5), self.pose.T, sizes)


def _aorta(make: _Sculptor) -> tuple[Array, Array]:
    """The lumen with its three sinuses, and the directions of the two ostia."""
    rng = make.rng
    size, lean = rng.uniform(0.85, 1.18), rng.uniform(0.3, 1.5)
    up = unit(np.array([-0.42 * lean, -0.2 * lean, 0.87]))
    wide = rng.uniform(13.0, 17.5)
    ascending = [(*(up * 1.5), 12.0), (*(up * 14), 13.0), (-11 * lean, -6 * lean, 35, wide), (-9 * lean, -4, 60, wide)]
    lumen = make.tube([*ascending, (4, 22, 88, 13), (22, 62, 78, 12)], 0.6, size)
    x, y = rng.uniform(12, 36), rng.uniform(72, 84)
    lumen = np.minimum(lumen, make.tube([(22, 62, 78, 12), (x, y, 35, 12), (x, y, -40, 11.5), (x - 8, y, -150, 11)]))
    leftward = unit(np.cross(up, [0.0, -1.0, 0.0]))
    backward = np.cross(up, leftward)
    turn, bulge = rng.uniform(-15, 15), rng.uniform(4.5, 8.0)
    ostia = []
    for angle in np.radians(turn + np.array([22.0, -103.0, 140.0])):
        centre = make.place((np.cos(angle) * leftward + np.sin(angle) * backward) * bulge * size)
        sinus = capsules(np.array([centre, centre + make.place(up * 2)]), 10.5 * size * make.scale)
        lumen = merge(lumen, tube_distance(make.grid, sinus, FAR_MM), 1.5)
        angle += rng.normal(0, 0.16)
        ostia.append(np.cos(angle) * leftward + np.sin(angle) * backward + up * rng.uniform(0.1, 0.7))
    return lumen, unit(make.place(ostia[:2]))


def _left_atrium(make: _Sculptor, ragged: Array) -> Array:
    blood = make.chamber((-2, 36, -5), (30, 17, 22))
    for side, z in ((-1, 10), (-1, -16), (1, 12), (1, -12)):
        vein = [(side * 20, 41, z * 0.6, 8), (side * 42, 47 - z * 0.5, z, 6.5), (side * 66, 50 - z, z * 1.6, 4)]
        blood = merge(blood, make.tube(vein, 2.5), 4)
    appendage = make.tube([(20, 31, 6, 8), (33, 24, 14, 7.5), (42, 13, 15, 5.5), (46, 4, 12, 3)], 2.0)
    return merge(blood, appendage + ragged, 3)


def _right_atrium(make: _Sculptor, ragged: Array, past_groove: Array) -> Array:
    blood = -merge(-make.chamber((-33, 7, -34), (19, 22, 26)), -past_groove, 8)
    blood = merge(blood, make.tube([(-33, -2, -20, 12), (-31, -14, -3, 8), (-25, -24, 8, 4)], 2.0) + ragged, 5)
    blood = merge(blood, make.tube([(-33, 13, -15, 10), (-34, 13, 25, 9), (-31, 12, 90, 9)]), 4)
    return merge(blood, make.tube([(-29, 20, -50, 11), (-27, 26, -85, 10)]), 4)


def _pulmonary_artery(make: _Sculptor) -> Array:
    trunk = [(6, -28, -32, 14), (13, -30, -6, 13), (20, -23, 15, 13), (22, -5, 33, 13), (20, 16, 41, 12)]
    blood = make.tube([*trunk, (40, 42, 44, 9), (58, 54, 28, 6)])
    return merge(blood, make.tube([(18, 16, 40, 10), (-14, 26, 35, 10), (-62, 30, 26, 8)]), 4)


def _surroundings(make: _Sculptor, sac: Array, vessels: Array, bumps: Array) -> tuple[Array, Array, Array]:
    """Distances to air, to muscle and liver, and to bone, fitted around the pericardial sac."""
    rng = make.rng
    x, y, z = coordinates(make.grid)
    inside = sac < 0
    front = float(y[0, np.argmax(inside.any(axis=(0, 2))), 0]) - rng.uniform(-2, 12)
    floor = float(z[np.argmax(inside.any(axis=(1, 2))), 0, 0])
    depth, middle = (128 - front) / 2, (128 + front) / 2
    wall = np.broadcast_to(
        ((((x - 10) / rng.uniform(120, 150)) ** 4 + ((y - middle) / depth) ** 4) ** 0.25 - 1) * depth, sac.shape
    )
    spine_x, spine_y = rng.uniform(-16, -4), rng.uniform(96, 106)
    spine = np.hypot((x - spine_x) * 0.9, y - spine_y) - rng.uniform(13, 18)
    bone = np.maximum(spine, 2 - np.abs((z + rng.uniform(0, 24)) % 24 - 12))
    sternum = np.maximum(np.abs(x - rng.uniform(-5, 10)) - 14, np.abs(wall - 8) - 4.5)
    ribs = np.hypot(wall - 6, ((z + 0.3 * y) % 27 - 13.5) * 0.6) - 4 + np.maximum(55 - np.abs(x), 0) * 0.2
    bone = np.maximum(np.minimum(np.minimum(bone, sternum), ribs), 2 - vessels)
    dome = floor + rng.uniform(5, 35) - ((x + 35) ** 2 / 420 + (y - 15) ** 2 / 260)
    belly = z - dome + bumps
    muscle = np.minimum(np.maximum(belly + 2, rng.uniform(0, 4) - sac), np.abs(wall - 9) - 7 + bumps)
    mediastinum = np.minimum(np.abs(x - 2) - rng.uniform(4, 22) + 2 * bumps, np.minimum(sac, vessels) - 1.2)
    lung = np.maximum(np.maximum(wall, -belly), -np.minimum(mediastinum, spine - 3))
    return np.minimum(lung, rng.uniform(25, 45) - wall), np.minimum(muscle, spine - 1), bone


def random_chest(rng: Random, whole: bool = False) -> Chest:
    """The chest around the heart or, at twice the cost, out to the skin."""
    grid = _WHOLE_CHEST if whole else _AROUND_HEART
    make = _Sculptor(rng, grid)
    bumps, texture = noise_field(rng, grid, 13.0), noise_field(rng, grid, rng.uniform(1.7, 3.5))
    ragged = texture * rng.uniform(0.5, 2.2)

    base = make.place((17, 20, -25), 1.5)
    apex = unit(make.place((54, -61, -40), 9.0))
    anterior = unit(make.place((0.29, -0.33, 0.9)))
    anterior = unit(anterior - (anterior @ apex) * apex)
    axes = np.array([apex, np.cross(apex, anterior), anterior])
    length, radius = rng.uniform(80, 102) * make.scale, rng.uniform(30, 36) * make.scale
    left_size = np.array([0.72 * length, radius, radius])
    left_outside = ellipsoid_distance(grid, base + 0.28 * length * apex, axes, left_size) + 0.7 * bumps
    right_centre = base + np.array([0.26 * length, 0.85 * radius, -0.22 * radius]) @ axes
    right_size = np.array([0.6 * length, radius, radius]) * rng.uniform(0.88, 1.06, 3)
    right_outside = ellipsoid_distance(grid, right_centre, axes, right_size) + 0.9 * bumps
    toward_apex = height_above(grid, base, apex)
    left_cut, right_cut = -merge(-left_outside, toward_apex - 1, 8), -merge(-right_outside, toward_apex - 9, 8)

    aorta, sinus_directions = _aorta(make)
    wall_mm = rng.uniform(6, 12) * (1 - 0.45 * np.clip(toward_apex / length, 0, 1))
    trabeculae = ragged * np.clip(toward_apex / length * 2, 0.2, 1.3)
    left = np.maximum(left_cut + wall_mm + trabeculae, left_cut + 3)
    for side in (-1, 1):
        papillary = base + np.array([[0.4 * length, -9, side * 11], [0.65 * length, -12, side * 14]]) @ axes
        left = np.maximum(left, -tube_distance(grid, capsules(papillary, rng.uniform(3, 6)), FAR_MM))
    inflow = capsules(np.array([make.place((5, 30, -14)), base + 16 * apex]), 13 * make.scale)
    outflow = capsules(np.array([make.place((3, 1, -7)), base + 25 * apex]), 10.5 * make.scale)
    left = merge(left, tube_distance(grid, np.vstack([inflow, outflow]), FAR_MM), 4)
    swelling = rng.uniform(0, 4.5)  # crowds the atria and the pulmonary trunk against the grooves
    left_atrium = np.maximum(_left_atrium(make, ragged) + 0.7 * bumps - 0.6 * swelling, rng.uniform(1, 3) - aorta)
    left = merge(left, np.maximum(left_atrium, 1 - left_cut), 1)

    right = np.maximum(
        right_cut + rng.uniform(2.5, 4.5) + ragged * np.clip(right_cut / 10 + 1.2, 0, 1), right_cut + 1.5
    )
    tricuspid = capsules(np.array([make.place((-28, 4, -36)), right_centre + 8 * axes[1]]), 15 * make.scale)
    right = merge(right, tube_distance(grid, tricuspid, FAR_MM), 4)
    right = np.minimum(
        merge(right, _pulmonary_artery(make) - 0.6 * swelling, 5),
        _right_atrium(make, ragged, toward_apex - 3) + 0.7 * bumps - swelling,
    )
    right = np.maximum(right, np.maximum(-left_cut, np.maximum(1.5 - left, rng.uniform(1, 3.5) - aorta)))

    vessels = np.minimum(np.minimum(left, right), aorta)
    ventricles = merge(left_cut, right_cut, 3)
    epicardium = np.minimum(ventricles, vessels - rng.uniform(0.6, 1.8))
    fat_mm = float(np.exp(rng.uniform(np.log(1.2), np.log(10))))
    hull = ellipsoid_distance(grid, make.place((8, -2, -18)), make.pose.T, np.array([50, 42, 48]) * make.scale)
    sac = merge(ventricles - fat_mm + 0.2 * fat_mm * bumps, hull, 12)
    lung, muscle, bone = _surroundings(make, sac, vessels - 1.5, bumps)
    fields = np.stack([lung, np.minimum(muscle, epicardium), sac, right, left, aorta, bone, texture], axis=-1)
    surfaces = (Volume(each, grid.affine) for each in (epicardium, merge(left_outside, right_outside, 3), aorta))
    epicardium_mm, ventricles_mm, aorta_mm = surfaces
    heart = Heart(epicardium_mm, ventricles_mm, aorta_mm, base, axes, length, sinus_directions, fat_mm)
    return Chest(fields.astype(np.float32, copy=False), grid, heart)
