import numpy as np
import pytest
from scipy.ndimage import map_coordinates
from scipy.spatial import KDTree

from ai_core.geometry.cpr import curved_views, sweep_directions
from ai_core.geometry.curves import arc_length, evenly_spaced
from ai_core.geometry.mpr import MPR_MM
from ai_core.geometry.volume import Grid, Volume

_TURN = np.linspace(0, np.pi, 200)
COURSES = {
    "helix": np.column_stack([15 * np.cos(_TURN), 15 * np.sin(_TURN), 9 * _TURN]),
    "flat bend": np.column_stack([15 * np.cos(_TURN / 2), 15 * np.sin(_TURN / 2), 0 * _TURN]),
    "straight": np.outer(_TURN, (0, 0, 9)),
    "stub": np.outer(_TURN, (0.3, 0, 0)),
}


def tube(centerline):
    """400 HU within 2 mm of a centerline."""
    grid = Grid.axial(centerline.min(axis=0) - 6, centerline.max(axis=0) + 6, 0.6)
    voxels = grid.to_lps(np.moveaxis(np.indices(grid.shape), 0, -1))
    distance = KDTree(centerline).query(voxels, distance_upper_bound=2)[0]
    return Volume(np.where(np.isfinite(distance), 400, 0).astype(np.float32), grid.affine)


@pytest.mark.parametrize("name", COURSES)
def test_the_whole_vessel_lies_along_its_course_at_its_true_length(name):
    centerline = evenly_spaced(COURSES[name], MPR_MM)
    for view in curved_views(tube(centerline), centerline):
        columns, rows = view.course.T
        assert map_coordinates(view.hu, [rows, columns], order=1).min() > 390
        assert arc_length(view.course)[-1] * MPR_MM == pytest.approx(arc_length(centerline)[-1], rel=1e-3)
        assert (np.diff(rows) > 0).all()
        assert (view.hu > 200).mean() < 0.2


@pytest.mark.parametrize("name", COURSES)
def test_the_sweeps_are_at_right_angles_and_never_along_the_vessel(name):
    centerline = evenly_spaced(COURSES[name], MPR_MM)
    directions = sweep_directions(centerline)
    assert directions @ directions.T == pytest.approx(np.eye(2), abs=1e-6)
    assert np.abs(np.diff(centerline, axis=0) @ directions.T / MPR_MM).max() < 0.9


def test_a_branch_s_views_suit_the_branch_and_not_its_long_parent():
    parent, branch = (
        evenly_spaced(np.array(ends, float), MPR_MM) for ends in ([(0, 0, 90), (0, 0, 0)], [(0, 0, 0), (40, 0, 0)])
    )
    centerline = np.vstack([parent[:-1], branch])
    volume = tube(centerline)

    def upright(own_from):
        return min(np.ptp(view.course[len(parent) :, 1]) for view in curved_views(volume, centerline, own_from))

    assert upright(len(parent)) > upright(0)
