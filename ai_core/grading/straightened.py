"""A study as far as it is known before any grader runs: the named tree, and each vessel straightened."""

from dataclasses import dataclass

import numpy as np

from ai_core.anatomy.labelling import Labelled
from ai_core.geometry.arrays import Array, Point
from ai_core.geometry.mpr import VesselView
from ai_core.geometry.volume import Grid, Volume
from ai_core.grading.inputs import with_probe
from ai_core.threads import side_by_side


def root_voxels(volume: Volume, root_mm: Point) -> Array:
    """The HU of the blood just above the valve. Interpolating would smooth its noise."""
    box = Grid.axial(root_mm + np.array([-6, -6, 4]), root_mm + np.array([6, 6, 12]), 0.6)
    index = np.rint(volume.grid.to_index(box.to_lps(np.argwhere(np.ones(box.shape))))).astype(int)
    return volume.values[*index.clip(0, np.array(volume.values.shape) - 1).T].astype(float)


def noise_hu(hu: Array) -> float:
    """The standard deviation, by a measure that a leaflet does not sway."""
    return 1.4826 * float(np.median(np.abs(hu - np.median(hu))))


@dataclass(frozen=True, eq=False)
class Straightened:
    labelled: Labelled
    scan: Grid
    lumen_hu: float | None  # None without an aorta, and then there are no vessels
    views: tuple[VesselView, ...]  # of each vessel and the probe past its end, in whole HU
    noise_hu: float = 0.0  # in the aortic root

    @classmethod
    def of(cls, volume: Volume, labelled: Labelled, lumen_hu: float | None) -> Straightened:
        cuts = side_by_side(lambda each: VesselView.cut(volume, with_probe(each.centerline_mm)), labelled.tree.vessels)
        views, root = tuple(VesselView(np.rint(cut.sections)) for cut in cuts), labelled.tree.root_mm
        return cls(labelled, volume.grid, lumen_hu, views, 0.0 if root is None else noise_hu(root_voxels(volume, root)))
