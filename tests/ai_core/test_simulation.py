from dataclasses import replace

import numpy as np
import pytest

from ai_core.findings.cad_rads import category_of
from ai_core.findings.segments import Dominance, Segment, main_segments
from ai_core.geometry.mpr import MPR_MM
from ai_core.geometry.volume import Grid
from ai_core.simulation.chest import random_chest
from ai_core.simulation.kernels import blend_tubes
from ai_core.simulation.motion import Motion
from ai_core.simulation.scanner import Scanner
from ai_core.simulation.scene import Scene
from ai_core.simulation.shapes import capsules, coordinates, tube_distance
from ai_core.simulation.study import simulate


@pytest.fixture(scope="module")
def chest():
    return random_chest(np.random.default_rng(0))


@pytest.fixture(scope="module")
def scenes(chest):
    return [Scene.random(np.random.default_rng(seed), chest, [1 + seed % 5, 1, 1], seed % 2) for seed in range(30)]


def test_a_scene_has_its_category_its_main_segments_and_ostia_on_the_aorta(chest, scenes):
    for seed, scene in enumerate(scenes):
        assert category_of(round(100 * max(artery.stenosis.max() for artery in scene.arteries))) == 1 + seed % 5
        present = {Segment(n) for artery in scene.arteries for n in artery.healthy.segments if n}
        assert present >= main_segments(scene.dominance) - {Segment.LM}
        assert (Segment.R_PDA in present) == (scene.dominance is not Dominance.LEFT)
        ostia = np.array([artery.healthy.points[0] for artery in scene.arteries if artery.parent is None])
        assert np.abs(chest.heart.aorta.sample(ostia)).max() < 0.5


def test_every_segment_dominance_and_kind_of_disease_is_drawn(scenes):
    arteries = [artery for scene in scenes for artery in scene.arteries]
    assert {n for artery in arteries for n in artery.healthy.segments} == set(range(19))
    assert {scene.dominance for scene in scenes} == set(Dominance)
    assert any(a.stented.any() for a in arteries), "stent"
    assert any(a.parent is None and a.stenosis[:8].max() > 0.08 for a in arteries), "ostial"
    assert any(a.parent and a.stenosis[14] and a.parent.stenosis[a.healthy.origin] for a in arteries), "bifurcation"
    assert any((a.stenosis > 0.1).sum() * MPR_MM > 25 for a in arteries), "diffuse"
    assert {bool(a.filling[-1]) for a in arteries if a.stenosis.max() == 1} == {True, False}, "refilled or not"


def test_a_seed_fixes_the_scan():
    def scan(seed):
        rng = np.random.default_rng(seed)
        scene = Scene.random(rng, random_chest(rng), [3])
        contrast = scene.body.contrast(rng)
        scanner = Scanner.random(rng, contrast.aorta, harsh=True)
        return scene.scan(rng, np.full(3, -20.0), np.full(3, 20.0), contrast, scanner, []).values

    first = scan(1)
    assert np.array_equal(first, scan(1)) and not np.array_equal(first, scan(2))


def upright_rod(grid):
    x, y, _ = coordinates(grid)
    return np.broadcast_to(400 * np.exp(-(x**2 + y**2) / 4), grid.shape).astype("f")


@pytest.mark.parametrize("seed", range(5))
def test_a_scanner_has_its_voxels_and_the_truth_follows_its_steps(seed):
    rng = np.random.default_rng(seed)
    scanner = replace(Scanner.random(rng, 400, harsh=False), noise_hu=0, streak_hu=0, step_mm=3, slab_mm=12)
    grid = scanner.render_grid(np.full(3, -20.0), np.full(3, 20.0))
    scan = scanner.acquire(rng, upright_rod(grid), grid)
    assert scan.grid.spacing_mm == pytest.approx([scanner.increment_mm, scanner.pixel_mm, scanner.pixel_mm])
    x, y, z = coordinates(scan.grid)
    bright = np.maximum(scan.values - 100, 0)
    seen = np.column_stack([(bright * axis).sum((1, 2)) / bright.sum((1, 2)) for axis in (x, y)])
    expected = scanner.seen_at(np.outer(z, [0, 0, 1]))[:, :2]
    assert np.ptp(expected) > 1 and np.median(np.linalg.norm(seen - expected, axis=1)) < 0.1


def test_motion_spreads_an_artery_within_its_reach_and_differently_in_each_slab():
    grid = Grid.axial(np.array([-25.0, -25, -40]), np.array([25.0, 25, 40]), 0.5)
    still, moved = upright_rod(grid), upright_rod(grid)
    Motion(np.zeros(3), 25, 10).apply(np.random.default_rng(0), moved, grid, [slice(0, 80), slice(80, 161)])
    assert np.array_equal(moved[:20], still[:20])
    assert max(moved[70].max(), moved[90].max()) < 350 and np.abs(moved[70] - moved[90]).max() > 30
    assert moved[70].sum() == pytest.approx(still[70].sum(), rel=0.2)


@pytest.mark.parametrize("radius_mm", [0.15, 0.4, 1.5])
def test_a_painted_tube_has_its_true_volume_even_below_a_voxel(radius_mm):
    grid = Grid.axial(np.zeros(3), np.full(3, 30.0), 0.5)
    ends = np.array([[4.1, 6.3, 3.2], [25.7, 21.9, 26.4]])
    image, nearest = np.zeros(grid.shape, "f"), np.zeros((2, *grid.shape), "f")
    distance = tube_distance(grid, capsules(ends, radius_mm, 1.0), 0.25, nearest)
    blend_tubes(image, distance, nearest, np.ones_like(image), 0.5)
    expected = np.pi * radius_mm**2 * (np.linalg.norm(ends[1] - ends[0]) + 4 / 3 * radius_mm)
    assert image.sum() * 0.5**3 == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize(("seed", "category"), [(-1, 0), (0, 6)])
def test_a_bad_seed_or_category_is_named(seed, category):
    with pytest.raises(ValueError, match=f"not {seed} and {category}"):
        simulate(seed, category)
