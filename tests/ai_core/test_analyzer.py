"""The whole analysis with the bundled weights, on one simulated heart and on damaged copies of it."""

import copy
import json
import shutil

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree

from ai_core.analyzer import Analyzer
from ai_core.errors import UnsuitableInput
from ai_core.evaluation.cache import NOTHING_TRACED, StudyCache
from ai_core.evaluation.painting import paint, reported_percent
from ai_core.evaluation.scoring import score_case
from ai_core.findings.analysis import Plaque, Status
from ai_core.findings.document import as_json
from ai_core.findings.segments import Segment
from ai_core.findings.tree import Ending
from ai_core.geometry.volume import Volume
from ai_core.models.bundle import BUNDLED, Network
from ai_core.models.engine import Engine
from ai_core.simulation.disease import add_lesion
from ai_core.simulation.motion import Motion
from ai_core.simulation.study import simulate


@pytest.fixture(scope="module")
def analyzer():
    return Analyzer("cpu")


@pytest.fixture(scope="module")
def healthy():
    return simulate(6, category=0)


@pytest.fixture(scope="module")
def normal(analyzer, healthy):
    return analyzer.analyze(healthy.volume)


def centerline(scan, segment):
    return np.array(next(s for s in scan.truth.as_json()["segments"] if s["number"] == segment)["centerline_lps_mm"])


def slab(volume, low_z, high_z):
    low, high = (max(int(volume.grid.to_index(np.array([0, 0, z]))[0]), 0) for z in (low_z, high_z))
    affine = volume.affine.copy()
    affine[:3, 3] = volume.grid.to_lps(np.array([low, 0, 0]))
    return Volume(volume.values[low:high], affine)


def test_a_healthy_heart_is_traced_named_and_free_of_obstruction(normal, healthy):
    score = score_case(json.loads(json.dumps(as_json(normal))), healthy.truth.as_json())
    assert score.category in (0, 1) and score.both_ostia and score.dominance_right and not normal.cut_short
    assert score.overlap > 0.9 and score.labels_right > 0.85 and score.error_mm < 0.3
    assert all(np.percentile(reading.grad_cam, 99.5) < 0.3 for reading in normal.readings)


def test_a_severe_stenosis_is_found_and_glows_in_its_place(analyzer):
    scan = simulate(20008, category=4)
    artery = max(scan.truth.scene.arteries, key=lambda artery: artery.stenosis.max())
    lesion_mm = artery.lumen_points[artery.stenosis > 0.8 * artery.stenosis.max()]
    analysis = analyzer.analyze(scan.volume)
    assert analysis.cad_rads.category in ("4A", "4B", "5")
    hottest = max(analysis.readings, key=lambda reading: reading.grad_cam.sum(axis=1).max())
    for found_mm in (analysis.lesions[0].position_mm, hottest.vessel.centerline_mm[hottest.grad_cam.sum(1).argmax()]):
        assert np.linalg.norm(lesion_mm - found_mm, axis=1).min() < 5


def test_a_painted_lesion_is_found_with_its_sizes_and_the_profile_agrees(analyzer, healthy, normal):
    scan, painted = paint(healthy.volume, normal, seed=1)
    analysis = analyzer.analyze(scan)
    assert [reported_percent(each, analysis) for each in painted] == pytest.approx([p.percent for p in painted], abs=20)
    worst = analysis.lesions[0]
    reading = next(r for r in analysis.readings if worst.segment in (span.segment for span in r.vessel.spans))
    at = KDTree(reading.vessel.centerline_mm).query(worst.position_mm)[1]
    assert reading.lumen_diameter_mm[at] == pytest.approx(worst.minimal_diameter_mm, abs=1e-3)
    assert len(painted) == 3 and 4 < worst.length_mm < 20 and worst.plaque is Plaque.NON_CALCIFIED


def test_a_cached_study_is_graded_as_a_fresh_one_is(analyzer, healthy, normal, tmp_path):
    StudyCache(tmp_path, analyzer.bundle).get("key", lambda: (analyzer.straighten(healthy.volume), {"kept": 1}))
    study, notes = StudyCache(tmp_path, analyzer.bundle).get("key", None)
    assert as_json(analyzer.grade(study)) == as_json(normal) | {"timings_s": {}} and notes == {"kept": 1}
    assert StudyCache(tmp_path, analyzer.bundle).get("empty", lambda: (NOTHING_TRACED, {}))[0].views == ()


def test_the_order_of_the_arrays_axes_does_not_matter(analyzer, healthy, normal):
    volume = healthy.volume
    to_old_index = np.array([[-1, 0, 0, len(volume.values) - 1], [0, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 1]])
    turned = analyzer.analyze(Volume(volume.values[::-1].transpose(0, 2, 1).copy(), volume.affine @ to_old_index))
    assert [(f.status, f.stenosis_percent) for f in turned.segments] == [
        (f.status, f.stenosis_percent) for f in normal.segments
    ]


@pytest.mark.parametrize("missing", [Segment.LM, Segment.D_RCA])
def test_a_scan_that_stops_short_is_n_and_says_so(analyzer, healthy, missing):
    heights = centerline(healthy, missing)[:, 2]
    kept = (-200, heights.min() - 2) if missing is Segment.LM else (heights.min() + 12, 200)
    analysis = analyzer.analyze(slab(healthy.volume, *kept))
    assert (analysis.cad_rads.category, analysis.cut_short) == ("N", True)


@pytest.mark.parametrize("segment", [Segment.M_RCA, Segment.P_LAD])
def test_a_blurred_main_segment_is_not_graded(analyzer, healthy, segment):
    line, grid = centerline(healthy, segment), healthy.volume.grid
    centre, reach = grid.to_index(line[len(line) // 2]), 9 / grid.spacing_mm
    box = tuple(slice(int(c - r), int(c + r)) for c, r in zip(centre, reach, strict=True))
    values = healthy.volume.values.copy()
    values[box] = gaussian_filter(values[box], 2.0 / grid.spacing_mm)
    analysis = analyzer.analyze(Volume(values, grid.affine))
    assert analysis.cad_rads.category == "N" and analysis.segments[segment - 1].status is not Status.GRADED


def test_the_rca_is_followed_through_motion_stars_and_not_graded_there(analyzer, healthy):
    line, grid = centerline(healthy, Segment.M_RCA), healthy.volume.grid
    values, slab = healthy.volume.values.astype("f"), round(9 / grid.spacing_mm[0])
    slabs = [slice(start, start + slab) for start in range(0, len(values), slab)]
    Motion(line[len(line) // 2], 22, 10).apply(np.random.default_rng(0), values, grid, slabs)
    analysis = analyzer.analyze(Volume(values, grid.affine))
    assert analysis.cad_rads.category == "N" and analysis.segments[Segment.M_RCA - 1].status is Status.NON_DIAGNOSTIC
    beyond = KDTree(analysis.segments[Segment.D_RCA - 1].centerline_mm).query(centerline(healthy, Segment.D_RCA))[0]
    assert np.mean(beyond < 1.5) > 0.6


def test_an_artery_that_stops_filling_is_occluded_and_what_lies_beyond_says_so(analyzer, healthy):
    scene, rng = copy.deepcopy(healthy.truth.scene), np.random.default_rng(0)
    rca = next(artery for artery in scene.arteries if artery.healthy.segments[0] == Segment.P_RCA)
    at = int(np.median(np.flatnonzero(rca.healthy.segments == Segment.M_RCA)))
    add_lesion(rng, rca, at, 1.0, unseen_shape=False)
    rca.filling[at:] = 0
    for artery in scene.arteries:
        artery.filling *= artery.parent.filling[artery.healthy.origin] > 0 if artery.parent else 1
    volume = scene.scan(rng, *healthy.volume.grid.bounds_mm, healthy.truth.contrast, healthy.truth.scanner, [])
    analysis = analyzer.analyze(volume)
    assert analysis.cad_rads.category == "5"
    assert {r.vessel.name: r.ending for r in analysis.readings}["RCA"] is Ending.OCCLUDED
    assert analysis.segments[Segment.M_RCA - 1].stenosis_percent == 100
    assert analysis.segments[Segment.R_PDA - 1].reason.startswith("beyond the occluded")


def test_a_bundle_of_format_1_whose_vessel_network_gives_no_radius_still_traces(healthy, tmp_path, monkeypatch):
    manifest = shutil.copytree(BUNDLED, tmp_path / "bundle") / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 1}))
    run = Engine.run
    monkeypatch.setattr(
        Engine, "run", lambda e, n, x: [run(e, n, x)[0][:, :2]] if n is Network.VESSELS else run(e, n, x)
    )
    findings = as_json(Analyzer("cpu", manifest.parent).analyze(healthy.volume))
    assert score_case(findings, healthy.truth.as_json()).overlap > 0.85


def test_poor_contrast_is_refused(analyzer, healthy):
    hu = healthy.volume.values
    faint = np.where(hu > 40, 40 + (hu - 40) * np.float32(90 / (healthy.truth.contrast.aorta - 40)), hu)
    with pytest.raises(UnsuitableInput, match="No contrast"):
        analyzer.analyze(Volume(faint.astype(np.int16), healthy.volume.affine))


@pytest.mark.parametrize("side", [2, 60])
def test_a_volume_of_nothing_but_contrast_is_n(analyzer, side):
    analysis = analyzer.analyze(Volume(np.full((side,) * 3, 400, np.int16), np.eye(4)))
    assert (analysis.cad_rads.text, analysis.notes[0]) == ("CAD-RADS N", "The aortic root was not found.")


@pytest.mark.parametrize("hu", [-1024, 0])
def test_an_empty_volume_is_refused(analyzer, hu):
    with pytest.raises(UnsuitableInput, match="No contrast"):
        analyzer.analyze(Volume(np.full((60, 60, 60), hu, np.int16), np.eye(4)))


def test_an_aorta_without_coronaries_is_n(analyzer):
    _, y, x = np.indices((80, 100, 100))
    analysis = analyzer.analyze(
        Volume(np.where(np.hypot(x - 50, y - 50) < 15, 400, -80).astype(np.int16), np.eye(4)[[2, 1, 0, 3]])
    )
    assert analysis.cad_rads.text == "CAD-RADS N" and "anomalous origin not excluded" in " ".join(analysis.notes)
