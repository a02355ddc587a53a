import numpy as np
import pytest
from scipy.signal import find_peaks

from ai_core.grading.peaks import peaks_of


@pytest.mark.parametrize("seed", range(5))
def test_the_peaks_are_scipys_also_on_plateaus_and_among_equals(seed):
    rng = np.random.default_rng(seed)
    for size in rng.integers(1, 80, 200):
        heights = rng.normal(size=size).cumsum().round(rng.choice([0, 6]))
        distance, prominence = int(rng.integers(1, 12)), rng.uniform(0, 2)
        expected = find_peaks(heights, distance=distance, prominence=prominence)[0].tolist()
        assert peaks_of(heights, distance, prominence) == expected
