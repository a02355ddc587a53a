"""What the heart's movement does to the image: stars, crescents, double images and smears."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from ai_core.geometry.arrays import Array, Point, Points, Profile
from ai_core.geometry.curves import unit
from ai_core.geometry.volume import Grid
from ai_core.simulation.shapes import Random, coordinates

READABLE_MOTION_MM = 1.3  # up to here an artery stays readable
_PAD = 6  # voxels


def _moved(rng: Random, part: Array, spacing_mm: Array, travel: Point, kind: float) -> Array:
    """Each view angle fills one plane of the spectrum, so a moving object gets a phase that varies by angle."""
    padded = np.pad(part, [(_PAD, fft.next_fast_len(n + 2 * _PAD, True) - n - _PAD) for n in part.shape], "edge")
    kz, ky, kx = np.ix_(*(fft.fftfreq(n, d).astype("f") for n, d in zip(padded.shape, spacing_mm, strict=True)))
    kx = np.abs(kx[..., : padded.shape[2] // 2 + 1])
    travel_mm = float(np.linalg.norm(travel))
    swerve = rng.normal(0, rng.uniform(0.05, 0.35), 3) * [0.5, 1, 1] * travel_mm
    along, aside = (kz * z + ky * y + kx * x for z, y, x in (travel.tolist(), swerve.tolist()))
    if kind < 0.7 or travel_mm > 6:  # stars and crescents; the first and last views overlap, which softens the rays
        time = (np.arctan2(ky, kx) / np.pi + rng.random()) % 1 - 0.5
        phase = 2 * np.pi * (along * time * 1.3 + aside * (4 * time**2 - 1 / 3))
        overlap = np.clip((np.abs(time) - 0.5) / rng.uniform(0.02, 0.3) + 1, 0, 1)
        response = np.cos(phase) + 1j * np.sin(phase) * (1 - overlap)
    elif kind < 0.82:  # a double image
        response = np.cos(0.8 * np.pi * along) * np.sinc(aside)
    else:  # a smear
        response = np.sinc(along) * np.exp(-2 * (np.pi * 0.2 * travel_mm) ** 2 * (kz**2 + ky**2 + kx**2))
    return fft.irfftn(fft.rfftn(padded) * response, padded.shape)[tuple(slice(_PAD, _PAD + n) for n in part.shape)]


@dataclass(frozen=True, eq=False)
class Motion:
    """Everything within `radius_mm` of a point travels up to `travel_mm` while the scanner looks."""

    centre_mm: Point
    radius_mm: float
    travel_mm: float

    def weight(self, distance_mm: Array) -> Array:
        return np.clip((self.radius_mm - distance_mm) / 6 + 0.5, 0, 1)

    def travel_at(self, points: Points) -> Profile:
        return self.travel_mm * self.weight(np.linalg.norm(points - self.centre_mm, axis=1)) ** 2

    def apply(self, rng: Random, image: Array, grid: Grid, slabs: list[slice]) -> None:
        """Each slab is one heartbeat, seen from its own angles: the artefact changes, or stops, between slabs."""
        centre, reach = grid.to_index(self.centre_mm), (self.radius_mm + 4) / grid.spacing_mm
        low, high = np.clip([centre - reach, centre + reach], 0, grid.shape).astype(int)
        x, y, z = (axis - float(c) for axis, c in zip(coordinates(grid), self.centre_mm, strict=True))
        heading, kind = rng.normal(0, 1, 3), rng.random()
        for slab in slabs:
            start, stop = max(slab.start, low[0]), min(slab.stop, high[0])
            if stop <= start or (high - low).min() < 4 or rng.random() < 0.12:
                continue
            first = max(start - _PAD, 0)
            rows, columns = slice(low[1], high[1]), slice(low[2], high[2])
            travel = unit((heading + rng.normal(0, 0.4, 3)) * [0.4, 1, 1]) * self.travel_mm * rng.uniform(0.6, 1)
            moved = _moved(rng, image[first : stop + _PAD, rows, columns], grid.spacing_mm, travel, kind)
            weight = self.weight(np.sqrt(x[:, :, columns] ** 2 + y[:, rows] ** 2 + z[start:stop] ** 2))
            part = image[start:stop, rows, columns]
            part += (moved[start - first : stop - first] - part) * weight
