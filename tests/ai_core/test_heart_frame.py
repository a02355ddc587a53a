import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from ai_core.anatomy.heart_frame import HeartFrame
from ai_core.findings.segments import Segment
from ai_core.simulation.arteries import random_arteries
from ai_core.simulation.chest import random_chest


@pytest.fixture(scope="module")
def heart():
    return random_chest(np.random.default_rng(1)).heart


@pytest.mark.parametrize("seed", range(4))
def test_the_frame_turns_and_moves_with_the_arteries(heart, seed):
    rng = np.random.default_rng(seed)
    arteries, _ = random_arteries(rng, heart)
    turn, root = Rotation.from_rotvec(rng.normal(0, 8, 3), degrees=True), rng.normal(0, 100, 3)
    right_starts = next(n for n, artery in enumerate(arteries) if artery.segments[0] == Segment.P_RCA)
    paths = [turn.apply(artery.points) + root for artery in arteries]
    frame = HeartFrame.fit(root, paths[:right_starts], paths[right_starts:])
    assert (frame.axes * turn.apply(heart.axes)).sum(axis=1).min() > np.cos(np.radians(9))
    assert np.linalg.norm(frame.base_mm - root - turn.apply(heart.base_mm)) < 6


def test_with_no_arteries_the_frame_is_a_typical_hearts():
    frame = HeartFrame.fit(np.zeros(3), [], [])
    assert np.sign(frame.axes[0]).tolist() == [1, -1, -1] and frame.length_mm == pytest.approx(92, abs=1)
