"""Which paths are believed, on evidence drawn from straight vessels."""

import numpy as np
import pytest
from scipy.spatial import KDTree

from ai_core.anatomy.evidence import Evidence, packed
from ai_core.anatomy.plausibility import first_stray
from ai_core.geometry.curves import evenly_spaced
from ai_core.geometry.volume import Grid, Volume

GRID = Grid.axial(np.array([-5.0, -30, -6]), np.array([95.0, 40, 9]), 0.6)
VOXELS = GRID.to_lps(np.moveaxis(np.indices(GRID.shape), 0, -1))


def line(*knots):
    return evenly_spaced(np.array(knots, float), 0.5)


def stray_mm(path, arteries, veins=()):
    """Where the path is cut, if anywhere. A vessel is a line and a radius."""
    vessels = [*arteries, *veins]
    distance = np.stack([KDTree(points).query(VOXELS, distance_upper_bound=5)[0] for points, _ in vessels])
    ridges = 0.9 * np.exp(-0.5 * (distance / 0.7) ** 2)
    radius = np.array([radius for _, radius in vessels])[distance.argmin(axis=0)]
    maps = ridges.max(axis=0), ridges[len(arteries) :].max(axis=0, initial=0), radius, 400 * ridges.max(axis=0)
    *evidence, hu = (Volume(each.astype("f"), GRID.affine) for each in maps)
    at = first_stray(path, 0, hu, Evidence.of(packed(np.array([each.values for each in evidence])), hu.affine))
    return None if at is None else path[at]


TRUNK = line((0, 0, 0), (90, 0, 0))


def test_a_branch_that_begins_at_its_parent_is_kept():
    path = line((0, 0, 0), (40, 0, 0), (60, 32, 0))
    assert stray_mm(path, [(TRUNK, 1.4), (line((40, 0, 0), (60, 32, 0)), 0.9)]) is None


@pytest.mark.parametrize("known_as_vein", [True, False])
def test_a_step_onto_a_vessel_that_only_crosses_is_cut_there(known_as_vein):
    path, crossing = (
        line((0, 0, 0), (40, 0, 0), (41, 1, 2.6), (60, 32, 2.6)),
        (line((25, -25, 2.6), (60, 32, 2.6)), 0.7),
    )
    at = stray_mm(path, [(TRUNK, 1.2)], [crossing]) if known_as_vein else stray_mm(path, [(TRUNK, 1.2), crossing])
    assert np.linalg.norm(at - [40, 0, 1]) < 4


@pytest.mark.parametrize(("radius_mm", "crossed"), [(1.4, True), (0.5, False)])
def test_only_a_wide_artery_may_cross_a_long_gap(radius_mm, crossed):
    at = stray_mm(TRUNK, [(TRUNK[:70], radius_mm), (TRUNK[110:], radius_mm)])
    assert at is None if crossed else 35 < at[0] < 55
