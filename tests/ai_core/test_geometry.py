import numpy as np
import pytest
from scipy.ndimage import map_coordinates
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from ai_core.geometry.curves import arc_length, evenly_spaced, rotation_minimising_frames, smoothed, tangents
from ai_core.geometry.mpr import MPR_MM, MPR_WIDTH, VesselView
from ai_core.geometry.volume import AIR_HU, Grid, Volume
from tests.support.studies import axial, noise, rearranged

seeds = pytest.mark.parametrize("seed", range(5))


def oblique_grid(rng, shape=(20, 24, 28)):
    affine = np.eye(4)
    shear = np.eye(3) + np.triu(rng.uniform(-0.2, 0.2, (3, 3)), 1)
    affine[:3, :3] = Rotation.random(rng=rng).as_matrix() @ shear * rng.uniform(0.4, 1.2, 3)
    affine[:3, 3] = rng.uniform(-200, 200, 3)
    return Grid(shape, affine)


def positions(grid):
    return grid.to_lps(np.moveaxis(np.indices(grid.shape), 0, -1))


def helix(rng):
    t = np.linspace(0, 4, 600)
    points = np.column_stack([9 * np.cos(t), 9 * np.sin(t), rng.uniform(2, 6) * t])
    return evenly_spaced(Rotation.random(rng=rng).apply(points), MPR_MM)


@seeds
def test_sampling_agrees_with_scipy_and_is_air_outside(seed):
    rng = np.random.default_rng(seed)
    grid = oblique_grid(rng)
    volume = Volume(rng.integers(-1000, 2000, grid.shape).astype(np.int16), grid.affine)
    index = rng.uniform(0, np.array(grid.shape) - 1, (200, 3))
    expected = map_coordinates(volume.values.astype(float), index.T, order=1)
    assert volume.sample(grid.to_lps(index)) == pytest.approx(expected, abs=0.01)
    assert (volume.sample(grid.to_lps(-1 - index)) == AIR_HU).all()
    assert (grid.margin_mm(grid.to_lps(index)) >= 0).all() and (grid.margin_mm(grid.to_lps(-1 - index)) < 0).all()


@seeds
@pytest.mark.parametrize("spacing_mm", [0.3, 2.0])
def test_resampling_keeps_every_value_in_its_place(seed, spacing_mm):
    rng = np.random.default_rng(seed)
    grid, slope = oblique_grid(rng, (40, 40, 40)), rng.normal(0, 1, 3)
    centre = grid.to_lps(np.full(3, 20))
    target = Grid.axial(centre - 2, centre + 2, spacing_mm)
    ramp = Volume((positions(grid) @ slope).astype(np.float32), grid.affine)
    assert ramp.resample(target).values == pytest.approx(positions(target) @ slope, abs=0.01)


@pytest.mark.parametrize("seed", range(20))
def test_parallel_axes_resample_as_any_others_do_also_mirrored_and_past_the_edges(seed):
    rng = np.random.default_rng(seed)
    affine = np.diag([*rng.uniform(0.3, 1.2, 3) * rng.choice([-1, 1], 3), 1])[[2, 1, 0, 3]]
    volume = Volume(rng.integers(-1000, 2000, (20, 24, 28)).astype(np.int16), affine)
    low, high = volume.grid.bounds_mm + rng.uniform(-2.5, 2.5, (2, 3))
    target = Grid.axial(low, high, rng.choice([0.4, 1.0, 2.2]))
    general = Volume(np.asfortranarray(volume.values), affine)  # the quick way needs rows in one piece
    assert volume.resample(target).values == pytest.approx(general.resample(target).values, abs=0.01)


@pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 1)])
@pytest.mark.parametrize("flipped", [(), (0, 2), (1, 2), (1,), (0, 1, 2)])
def test_every_posture_gives_the_same_upright_array(order, flipped):
    supine = axial(noise())
    upright = rearranged(supine, order, flipped).upright()
    np.testing.assert_array_equal(upright.values, supine.values)
    assert upright.affine == pytest.approx(supine.affine)


@pytest.mark.parametrize(
    ("shape", "affine"), [((1, 4, 4), np.eye(4)), ((4, 4), np.eye(4)), ((4, 4, 4), np.ones((4, 4)))]
)
def test_a_volume_refuses_what_cannot_be_sampled(shape, affine):
    with pytest.raises(ValueError, match="a volume needs"):
        Volume(np.zeros(shape), affine)


@seeds
def test_curves_are_evenly_spaced_and_keep_their_ends_when_smoothed(seed):
    curve = helix(np.random.default_rng(seed))
    assert np.diff(arc_length(curve)) == pytest.approx(MPR_MM, abs=1e-3)
    assert smoothed(curve, 5)[[0, -1]] == pytest.approx(curve[[0, -1]])


@seeds
def test_frames_are_orthonormal_and_do_not_twist(seed):
    along = tangents(helix(np.random.default_rng(seed)))
    u, v = rotation_minimising_frames(along)
    frames = np.stack([along, u, v], axis=1)
    assert np.allclose(frames @ frames.transpose(0, 2, 1), np.eye(3))
    assert np.abs((np.diff(u, axis=0) * v[1:]).sum(axis=1)).max() < 1e-6


@seeds
def test_a_bent_tube_is_straight_centred_and_true_to_size_at_any_angle(seed):
    rng = np.random.default_rng(seed)
    curve, radius = helix(rng), rng.uniform(1, 2.5)
    grid = Grid.axial(curve.min(axis=0) - 11, curve.max(axis=0) + 11, 0.5)
    distance = KDTree(curve).query(positions(grid), distance_upper_bound=4)[0]
    view = VesselView.cut(Volume(np.clip((radius - distance) / 0.5 + 0.5, 0, 1).astype("f"), grid.affine), curve)
    cut = view.longitudinal(rng.uniform(0, 360))[10:-10]
    assert cut.sum(axis=1) * MPR_MM == pytest.approx(2 * radius, abs=0.15)
    assert cut @ np.arange(MPR_WIDTH) / cut.sum(axis=1) == pytest.approx((MPR_WIDTH - 1) / 2, abs=0.25)
