"""Straightened multiplanar reformats: the one resampler behind the networks, the measurements and the pictures."""

from dataclasses import dataclass

import numpy as np

from ai_core.geometry.arrays import Array, Points
from ai_core.geometry.curves import rotation_minimising_frames, smoothed, tangents
from ai_core.geometry.kernels import sample_points, sample_squares
from ai_core.geometry.volume import AIR_HU, Volume

MPR_MM = 0.35  # pixel size across the vessel, and the step between centerline points
MPR_WIDTH = 44  # pixels; the centerline runs between the two middle ones


def points_in(length_mm: float) -> int:
    """How many centerline points cover a length."""
    return round(length_mm / MPR_MM)


def _offsets(width: int) -> Array:
    return np.arange(width) - (width - 1) / 2


@dataclass(frozen=True, eq=False)
class VesselView:
    """Cross-sections in HU, one per centerline point: (n, MPR_WIDTH, MPR_WIDTH)."""

    sections: Array

    @classmethod
    def cut(cls, volume: Volume, centerline: Points) -> VesselView:
        """Straighten `volume` along a centerline whose points are `MPR_MM` apart."""
        u, v = rotation_minimising_frames(tangents(smoothed(centerline, 1.0 / MPR_MM)))
        centres, *ahead = volume.grid.to_index(np.array([centerline, centerline + u, centerline + v]))
        return cls(sample_squares(volume.values, centres, *(ahead - centres), _offsets(MPR_WIDTH) * MPR_MM, AIR_HU))

    def longitudinal(self, angle_deg: float, width: int = MPR_WIDTH, positions: Array | None = None) -> Array:
        """The cut through the centerline at an angle about it: (positions, width). Positions are point indices."""
        along = np.arange(len(self.sections)) if positions is None else positions
        angle = np.radians(angle_deg)
        index = np.empty((len(along), width, 3))
        index[..., 0] = along[:, None]
        index[..., 1:] = (self.sections.shape[1] - 1) / 2 + _offsets(width)[:, None] * [np.cos(angle), np.sin(angle)]
        return sample_points(self.sections, index.reshape(-1, 3), AIR_HU).reshape(len(along), width)
