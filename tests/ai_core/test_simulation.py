import numpy as np
import pytest

from ai_core.findings.cad_rads import category_of
from ai_core.findings.segments import Dominance, Segment, main_segments
from ai_core.geometry.volume import Grid
from ai_core.simulation.kernels import AORTA, blend_tubes
from ai_core.simulation.scanner import Scanner
from ai_core.simulation.scene import Contrast, Scene
from ai_core.simulation.shapes import capsules, tube_distance
from ai_core.simulation.study import simulate


@pytest.mark.parametrize("category", range(1, 6))
def test_a_scene_has_its_category_its_main_segments_and_ostia_on_the_aorta(category):
    scene = Scene.random(np.random.default_rng(category), [category, 1, 1])
    assert category_of(round(100 * max(artery.stenosis.max() for artery in scene.arteries))) == category
    present = {Segment(n) for artery in scene.arteries for n in artery.healthy.segments if n}
    assert present >= main_segments(scene.dominance) - {Segment.LM}
    assert (Segment.R_PDA in present) == (scene.dominance is not Dominance.LEFT)
    ostia = np.array([artery.healthy.points[0] for artery in scene.arteries if artery.parent is None])
    assert np.abs(scene.chest.field(AORTA).sample(ostia)).max() < 0.5


def test_a_seed_fixes_the_scan():
    def scan(seed):
        rng = np.random.default_rng(seed)
        scene, contrast = Scene.random(rng, [3]), Contrast.random(rng, 300)
        scanner = Scanner.random(rng, contrast.aorta, harsh=True)
        return scene.scan(rng, np.full(3, -20.0), np.full(3, 20.0), contrast, scanner, []).values

    first = scan(1)
    assert np.array_equal(first, scan(1)) and not np.array_equal(first, scan(2))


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
