import numpy as np
import pytest

from ai_core.evaluation.reads import SegmentRead
from ai_core.findings.cad_rads import category_of
from ai_core.grading.estimate import Estimate, Suspect
from ai_core.models.settings import Calibration
from ai_core.training.calibration import fit_calibration, matched_thresholds


def examples(seed, count):
    """The measurement reads 20 % low, and the multi-task network says nothing of use."""
    rng = np.random.default_rng(seed)
    for measured in rng.uniform(0.15, 0.65, count):
        percent = int(np.clip(round(100 * rng.logistic(1.25 * measured, 0.04)), 1, 99))
        yield Suspect(0, measured, measured, rng.random(), 0.05, 0.99, 0.0), percent


@pytest.mark.parametrize("read", [lambda p: SegmentRead(p, p), lambda p: SegmentRead.of_class(category_of(p))])
def test_percentages_or_mere_classes_give_honest_estimates(read):
    fitted = fit_calibration([(suspect, read(percent)) for suspect, percent in examples(0, 600)], Calibration())
    tested = [(Estimate.of(suspect, fitted), percent) for suspect, percent in examples(1, 2000)]
    assert np.mean([100 * estimate.stenosis - percent for estimate, percent in tested]) == pytest.approx(0, abs=1.5)
    ranges = [(estimate.likely_range(round(100 * estimate.stenosis)), percent) for estimate, percent in tested]
    assert np.mean([low <= percent <= high for (low, high), percent in ranges]) == pytest.approx(0.8, abs=0.06)
    said, seen = np.array([(e.obstruction, percent >= 50) for e, percent in tested if 0.5 < e.obstruction < 0.9]).T
    assert said.mean() == pytest.approx(seen.mean(), abs=0.08) and abs(fitted.stenosis[3]) < 0.05


def test_without_reads_the_calibration_stays():
    assert fit_calibration([], Calibration()) == Calibration()


def test_thresholds_give_each_category_its_true_share():
    rng = np.random.default_rng(0)
    categories = rng.choice(6, 200, p=[0.4, 0.3, 0, 0.2, 0.1, 0])
    scores = (0.5 * categories + rng.normal(1.5, 0.4, 200)).clip(0, 5)
    given = np.searchsorted(matched_thresholds(scores, categories), scores)
    assert np.bincount(given, minlength=6).tolist() == np.bincount(categories, minlength=6).tolist()
