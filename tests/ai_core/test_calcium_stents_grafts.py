"""Calcium, stents and grafts in whole simulated hearts, with the bundled weights. The seeds are tuning seeds."""

from dataclasses import replace

import numpy as np
import pytest

from ai_core.analyzer import Analyzer
from ai_core.errors import UnsuitableInput
from ai_core.evaluation.cache import NOTHING_TRACED
from ai_core.evaluation.walls import score_walls, summarise_walls
from ai_core.findings.analysis import SegmentFinding, Status
from ai_core.findings.calcium import LEFT_OUT
from ai_core.findings.segments import Segment
from ai_core.geometry.volume import Volume
from ai_core.simulation.study import simulate
from ai_core.simulation.unenhanced import simulate_unenhanced


@pytest.fixture(scope="module")
def analyzer():
    return Analyzer("cpu")


@pytest.fixture(scope="module")
def calcified(analyzer):
    """Its aortic root has more calcium than its arteries."""
    scan = simulate(20003)
    return scan, analyzer.analyze(scan.volume), simulate_unenhanced(scan.truth)


@pytest.fixture
def score(analyzer, calcified):
    scan, analysis, plain = calcified

    def score(values=plain.volume.values, affine=plain.volume.affine, analysis=analysis):
        return analyzer.score_calcium(analysis, scan.volume, Volume(values, affine), plain.slice_thickness_mm)

    return score


def test_only_the_arteries_calcium_is_scored_and_each_artery_gets_its_own(calcified, score):
    scan, _, plain = calcified
    calcium = score().calcium
    assert calcium.agatston == pytest.approx(plain.agatston, rel=0.02) and plain.agatston > 100
    assert (calcium.labels == LEFT_OUT).sum() > (calcium.labels > 0).sum() / 2
    true = {Segment(s["number"]).territory for s in scan.truth.as_json()["segments"] if any(s["calcium"])}
    assert {deposit.artery for deposit in calcium.deposits} <= true


def test_the_score_is_the_same_after_the_patient_left_the_table(calcified, score):
    affine = calcified[2].volume.affine.copy()
    affine[:3, 3] += [15, -60, 400]
    assert score(affine=affine).calcium.agatston == pytest.approx(calcified[2].agatston, rel=0.02)


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda hu: hu[: len(hu) * 6 // 10], "does not cover|could not be aligned"),
        (lambda hu: np.where(hu > 0, hu + 250, hu), "has contrast"),
        (lambda hu: hu + np.random.default_rng(0).normal(0, 50, hu.shape), "too noisy"),
        (lambda hu: hu[::-1, ::-1], "could not be aligned"),
        (np.zeros_like, "could not be aligned"),
    ],
)
def test_a_scan_that_would_give_a_wrong_score_gives_a_reason(calcified, score, spoil, reason):
    with pytest.raises(UnsuitableInput, match=reason):
        score(np.ascontiguousarray(spoil(calcified[2].volume.values), np.float32))


def test_calcium_in_an_artery_that_was_not_traced_never_goes_missing_silently(analyzer, calcified, score):
    analysis, whole = calcified[1], score().calcium
    artery = max(("LAD", "LCx", "RCA"), key=whole.of)
    lost = [SegmentFinding(s, Status.NOT_FOUND, np.empty((0, 3))) for s in Segment]
    without = replace(
        analysis,
        readings=tuple(r for r in analysis.readings if r.vessel.spans[-1].segment.territory != artery),
        segments=tuple(b if a.segment.territory == artery else a for a, b in zip(analysis.segments, lost, strict=True)),
    )
    with pytest.raises(UnsuitableInput, match="was not traced"):
        score(analysis=without)
    with pytest.raises(UnsuitableInput, match="No artery was traced"):
        score(analysis=analyzer.grade(NOTHING_TRACED))


def test_a_heart_without_surgery_has_neither_stent_nor_graft_but_has_plaque_and_a_quality(calcified):
    scan, analysis, _ = calcified
    figures = summarise_walls([score_walls(analysis, scan.truth.as_json())])
    assert (figures["Others given a stent"], figures["Others given a graft"]) == ("0 of 1", "0 of 1")
    assert analysis.plaque.calcified_mm3 > 10 and analysis.segment_involvement >= 3
    assert analysis.quality.noise_hu == pytest.approx(scan.truth.scanner.noise_hu, rel=0.4)


def test_a_stent_is_found_in_its_place_and_rules_out_a_calcium_score(analyzer, score):
    scan = simulate(22003, stent=True)
    analysis = analyzer.analyze(scan.volume)
    (stent,) = analysis.stents
    true_mm = 0.35 * sum(artery.stented.sum() for artery in scan.truth.scene.arteries)
    assert score_walls(analysis, scan.truth.as_json()).stent == (True, True) and "S" in analysis.cad_rads.modifiers
    assert stent.length_mm == pytest.approx(true_mm, abs=3)
    with pytest.raises(UnsuitableInput, match="has a stent"):
        score(analysis=analysis)


def test_a_grafted_heart_is_n_and_no_artery_is_traced_up_a_graft(analyzer, score):
    scan = simulate(21009, graft=True)
    analysis = analyzer.analyze(scan.volume)
    assert score_walls(analysis, scan.truth.as_json()).graft == (True, True) and len(analysis.tree.grafts_mm) == 2
    assert (analysis.cad_rads.category, analysis.cad_rads.modifiers[-1]) == ("N", "G")
    highest_mm = max(vessel.centerline_mm[:, 2].max() for vessel in analysis.tree.vessels)
    assert highest_mm < analysis.tree.left_ostium_mm[2] + 15
    with pytest.raises(UnsuitableInput, match="bypass graft"):
        score(analysis=analysis)
