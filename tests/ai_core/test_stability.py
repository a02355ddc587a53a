import numpy as np
import pytest

from ai_core.evaluation.stability import kept_course, perturb, summarise
from ai_core.findings.segments import Segment
from ai_core.findings.tree import CoronaryTree, Span, Vessel
from ai_core.geometry.volume import Grid, Volume


@pytest.mark.parametrize("seed", range(4))
def test_a_perturbed_copy_shows_the_same_thing_where_its_transform_says(seed):
    grid = Grid.axial(np.full(3, -30.0), np.full(3, 30.0), 1.0)
    spot = np.array([15.0, -10, 8])
    distance = np.linalg.norm(grid.to_lps(np.moveaxis(np.indices(grid.shape), 0, -1)) - spot, axis=-1)
    copy = perturb(Volume(np.where(distance < 4, 450, 0).astype("i2"), grid.affine), np.ones(3), seed)
    seen = copy.volume.grid.to_lps(np.argwhere(copy.volume.values > 200)).mean(axis=0)
    assert seen == pytest.approx((copy.from_original @ [*spot, 1])[:3], abs=0.3)
    assert np.linalg.norm(seen - spot) > 0.3 and 300 < copy.volume.sample(seen) < 650


def tree(**lines):
    return CoronaryTree(vessels=tuple(Vessel(n, line, (Span(Segment.LM, 0, len(line)),)) for n, line in lines.items()))


def test_a_course_counts_only_under_its_own_name():
    x, y, z = (np.outer(np.arange(200) * 0.35, axis) for axis in np.eye(3))
    original = tree(LAD=x, LCx=y, RCA=z)
    kept = kept_course(original, tree(LAD=2 * x, LCx=2 * y[:100], D1=2 * z), np.diag([2.0, 2, 2, 1]))
    assert kept == pytest.approx({"LAD": 1, "LCx": 0.52, "RCA": 0}, abs=0.01)
    figures = summarise(original, [kept, kept_course(original, original, np.eye(4))])
    assert (figures["All three do"], figures["LAD keeps its name and course"]) == ("1 of 2", "2 of 2")
