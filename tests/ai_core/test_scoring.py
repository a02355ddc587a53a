import numpy as np
import pytest

from ai_core.evaluation.scoring import score_case, summarise

LINE = np.outer(np.arange(100) * 0.35, [1, 0, 0])
TRUE_SEGMENT = {"number": 6, "stenosis_percent": 60, "healthy_diameter_mm": [3] * 100, "enhanced": [True] * 100}
TRUTH = {
    "category": 3,
    "dominance": "right",
    "ostia_lps_mm": [[0, 0, 0], [0, 30, 0]],
    "segments": [{**TRUE_SEGMENT, "centerline_lps_mm": LINE.tolist()}],
    "unnamed_branches": [],
}


def score(category="3", line=LINE):
    segment = {"number": 6, "stenosis_percent": 55, "centerline_lps_mm": line.tolist()}
    findings = {"cad_rads": {"category": category}, "dominance": "right", "segments": [segment]}
    return score_case({**findings, "ostia_lps_mm": {"left": [1, 0, 0], "right": [0, 30, 0]}}, TRUTH)


def test_a_line_beside_the_truth_overlaps_fully_with_its_offset_as_error():
    result = score(line=LINE + np.array([0, 0.4, 0]))
    assert (result.overlap, result.error_mm, result.labels_right) == pytest.approx((1, 0.4, 1))
    assert result.both_ostia


def test_a_stray_half_counts_as_missed_and_as_off_the_artery():
    result = score(line=np.vstack([LINE[:50], LINE[50:] + np.array([0, 9, 0])]))
    assert (result.overlap, result.off_artery) == pytest.approx((0.52, 0.5))


def test_n_is_wrong():
    figures = summarise([score("4B"), score("N"), score("2")])
    assert (figures["Right side of 50 %"], figures["Category N"]) == ("1 of 3", "1 of 3")
