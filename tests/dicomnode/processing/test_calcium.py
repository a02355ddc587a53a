"""Which series gives the calcium score, and what the report says when none does."""

import pytest
from pydicom.uid import generate_uid

from dicomnode.processing.study import process_study
from reporting import RunInfo
from tests.support.stand_in import Script
from tests.support.studies import calcium_scan, enhanced, series, write

UNNAMED = {"SeriesDescription": "Native"}


@pytest.fixture
def findings(tmp_path, analyzer):
    return lambda images: process_study(write([*series(), *images], tmp_path), analyzer, RunInfo("seed")).findings


@pytest.mark.parametrize(
    "images",
    [
        calcium_scan,
        lambda: enhanced(calcium_scan()),
        lambda: calcium_scan(ContrastBolusAgent="named in every series", KVP="120.0"),
        lambda: calcium_scan(thickness_mm=2.5, SeriesDescription="Native 75%"),
        lambda: calcium_scan(thickness_mm=1.0, ScanOptions="PROSPECTIVE ECG", **UNNAMED),
        lambda: [*calcium_scan(KVP=100, SeriesNumber=3), *calcium_scan(Script.NORMAL, SeriesNumber=0), *calcium_scan()],
    ],
)
def test_a_gated_unenhanced_series_at_120_kvp_is_scored(findings, images):
    result = findings(images())
    assert (result["agatston"], result["agatston_missing"], result["cad_rads"]["text"]) == (150, None, "CAD-RADS 1/P2")
    (used,) = (each for each in result["series"] if each["code"] == "used_for_calcium")
    assert used["series_instance_uid"] == result["source"]["calcium_series_instance_uid"]
    assert "Calcium scored on series 2" in result["source"]["note"]


@pytest.mark.parametrize(
    ("images", "reason"),
    [
        (list, "no unenhanced series"),
        (lambda: calcium_scan(StudyInstanceUID=generate_uid()), "no unenhanced series"),
        (lambda: series(SeriesNumber=2, SeriesDescription="40%"), "no unenhanced series"),
        (lambda: calcium_scan(KVP=100), "taken at 100 kVp"),
        (lambda: calcium_scan(KVP=None), "does not state its kVp"),
        (lambda: calcium_scan(**UNNAMED), "not marked as ECG-gated"),
        (lambda: calcium_scan(SeriesDescription="Calcium, non-gated"), "not marked as ECG-gated"),
        (lambda: calcium_scan(thickness_mm=5), "too thick: 5 mm"),
        (lambda: [image for image in calcium_scan() if image.InstanceNumber != 20], "Slices are missing"),
        (lambda: calcium_scan(Script.NORMAL), "has contrast"),
    ],
)
def test_otherwise_the_report_goes_out_and_says_why_there_is_no_score(findings, images, reason):
    result = findings(images())
    assert (result["agatston"], result["cad_rads"]["text"]) == (None, "CAD-RADS 0")
    assert reason in result["agatston_missing"]


def test_damaged_pixels_in_the_calcium_scan_cost_only_the_score(findings):
    images = calcium_scan()
    images[5].PixelData = images[5].PixelData[:100]
    result = findings(images)
    assert (result["agatston"], result["cad_rads"]["category"]) == (None, "0")
    assert "The unenhanced series cannot be read. The pixels of slice 6 are damaged" in result["agatston_missing"]
