"""Faults that other software is known for, and that no test of a single module covers."""

from io import BytesIO

import numpy as np
import pytest
from pydicom import dcmread
from scipy.ndimage import gaussian_filter

from ai_core.analyzer import Analyzer
from ai_core.anatomy.labelling import Labelled
from ai_core.findings.analysis import Plaque
from ai_core.findings.segments import Dominance, Segment
from ai_core.findings.tree import CoronaryTree, Span, Vessel
from ai_core.geometry.mpr import MPR_MM
from ai_core.geometry.volume import Volume
from ai_core.grading.straightened import Straightened
from dicomnode.processing.study import process_study
from reporting import RunInfo
from tests.support.stand_in import Script
from tests.support.studies import series, write


def test_empty_tags_cost_no_report_and_no_number_in_it_is_too_long(tmp_path, analyzer):
    empty = dict.fromkeys(("ContrastBolusAgent", "SeriesDescription", "PatientName", "PatientID"), "")
    outcome = process_study(write(series(Script.DISEASED, 32, **empty), tmp_path), analyzer, RunInfo("seed"))
    assert outcome.findings["cad_rads"]["text"] == "CAD-RADS 4A/P2"
    report = dcmread(BytesIO(outcome.objects[0].content))
    numbers = [str(element.value) for element in report.iterall() if element.keyword == "NumericValue"]
    assert (report.PatientName, report.PatientID) == ("", "")
    assert numbers and max(map(len, numbers)) <= 6


@pytest.mark.parametrize("keyword", ["StudyInstanceUID", "SeriesInstanceUID"])
def test_a_study_without_an_identifier_is_refused_by_its_name(tmp_path, analyzer, keyword):
    outcome = process_study(write(series(slices=2, **{keyword: None}), tmp_path), analyzer, RunInfo("seed"))
    assert f"{keyword} is missing" in outcome.error.message


def test_a_calcified_stenosis_does_not_look_open():
    """Calcium takes the place of three quarters of the lumen's width, so the bright vessel does not narrow at all."""
    z, y, x = np.ogrid[0:60:0.25, -8:8:0.25, -8:8:0.25]
    narrowing = 0.75 * np.exp(-(((z - 20) / 4) ** 4))
    vessel, lumen = np.hypot(x, y) < 1.75, np.hypot(x - 1.75 * narrowing, y) < 1.75 * (1 - narrowing)
    hu = gaussian_filter(np.where(lumen, 400.0, np.where(vessel, 1000.0, -80.0)), 1.5)
    affine = np.array([[0, 0, 0.25, -8], [0, 0.25, 0, -8], [0.25, 0, 0, 0], [0, 0, 0, 1]])
    volume = Volume((hu + np.random.default_rng(0).normal(0, 20, hu.shape)).astype(np.float32), affine)
    line = np.outer(2 + np.arange(int(40 / MPR_MM)) * MPR_MM, [0, 0, 1])
    lad = Vessel("LAD", line, (Span(Segment.P_LAD, 0, len(line)),))
    study = Straightened.of(volume, Labelled(CoronaryTree(vessels=(lad,), dominance=Dominance.RIGHT)), 400.0)
    worst = Analyzer("cpu").grade(study).lesions[0]
    assert worst.stenosis_percent >= 50 and worst.plaque is not Plaque.NON_CALCIFIED
    assert worst.position_mm[2] == pytest.approx(20, abs=5)
