"""The results as dicom3tools, DCMTK and PixelMed judge them."""

from dataclasses import replace
from functools import cache
from itertools import product

import pytest
from pydicom import dcmread
from pydicom.uid import Comprehensive3DSRStorage, ComprehensiveSRStorage, EnhancedSRStorage

from reporting import RunInfo, build_not_analysed, build_results
from tests.reporting import cases
from tests.reporting.sources import RUN, classic, named, reread
from tests.reporting.validators import complaints, template_complaints
from tests.support.analyses import BUILDERS, MODEL

CASES = list(product([*BUILDERS, "crowded"], ["classic", "enhanced"]))
CLASSES = {
    "comprehensive": ComprehensiveSRStorage,
    "enhanced": EnhancedSRStorage,
    "comprehensive-3d": Comprehensive3DSRStorage,
}
AWKWARD = {
    "type 2 missing": dict.fromkeys(
        ("PatientName", "PatientSex", "PatientBirthDate", "AccessionNumber", "StudyID", "StudyTime")
    ),
    "Latin-1": {
        "SpecificCharacterSet": "ISO_IR 100",
        "PatientName": "\u00c4neas^R\u00fcdiger",
        "StudyDescription": "C\u00f4te",
    },
    "Japanese": {
        "SpecificCharacterSet": ["", "ISO 2022 IR 87"],
        "PatientName": "Yamada^Tarou=\u5c71\u7530^\u592a\u90ce",
    },
    "longest name": {"PatientName": "X" * 30 + "^" + "Y" * 33},
    "no frame of reference": {"FrameOfReferenceUID": None},
    "lossy": {
        "LossyImageCompression": "01",
        "LossyImageCompressionRatio": 8,
        "LossyImageCompressionMethod": "ISO_15444_1",
    },
}


def later_run(sources):
    earlier = (build_not_analysed("No.", sources[0], RUN).reference, cases.results("no_tree").reference)
    return cases.every_kind(sources, RunInfo("later", 3, replaces=earlier))


@cache
def in_class(sr_class):
    """With advice, a stent, a lesion in it and a calcium score."""
    treated = cases.analysis("treated")
    analysis = replace(
        cases.analysis("calcified"),
        lesions=(replace(treated.lesions[0], in_stent=True),),
        stents=treated.stents,
        model=replace(MODEL, evaluated_on_patients=True),
        readings=(),
    )
    run = replace(RUN, options=replace(RUN.options, sr_class=sr_class))
    return build_results(analysis, cases.headers(), run, calcium_sources=cases.calcium_headers()).objects[:2]


@pytest.mark.parametrize(("name", "kind"), CASES)
def test_every_case_is_valid(name, kind, tmp_path):
    sources = cases.headers(kind) + cases.calcium_headers(kind)
    assert complaints(cases.all_results(name, kind).objects, sources, tmp_path) == []


@pytest.mark.parametrize(("sr_class", "uid"), CLASSES.items())
def test_both_reports_are_valid_in_each_class(sr_class, uid, tmp_path):
    reports = [reread(report) for report in in_class(sr_class)]
    assert [(report.SOPClassUID, report.file_meta.MediaStorageSOPClassUID) for report in reports] == [(uid, uid)] * 2
    assert complaints(reports, cases.headers() + cases.calcium_headers(), tmp_path) == []


def test_pixelmed_passes_every_report_and_fails_damaged_ones(tmp_path):
    """One test, since starting the validator takes longer than all its checks."""
    sound = {case: cases.all_results(*case).objects[:2] for case in CASES} | {each: in_class(each) for each in CLASSES}
    sound["later run"] = later_run(classic(cases.COARSE, **AWKWARD["Japanese"]))[:2]
    reports = {(case, report.SeriesNumber): report for case, pair in sound.items() for report in pair}
    wrong_code, wrong_relationship = (reread(cases.all_results("normal", "classic").objects[0]) for _ in range(2))
    named(wrong_code, "121058")[0].ConceptCodeSequence[0].update({"CodeValue": "419545005"})
    named(wrong_relationship, "112039")[0].RelationshipType = "SELECTED FROM"

    *found, code_errors, relationship_errors = template_complaints(
        [*reports.values(), wrong_code, wrong_relationship], tmp_path
    )
    assert {case: errors for case, errors in zip(reports, found, strict=True) if errors} == {}
    assert any("419545005" in error and "context group 100" in error for error in code_errors)
    assert any("SELECTED FROM" in error for error in relationship_errors)


@pytest.mark.parametrize("attributes", AWKWARD.values(), ids=AWKWARD)
def test_awkward_sources_give_valid_results(attributes, tmp_path):
    sources = classic(cases.COARSE, **attributes)
    assert complaints(later_run(sources), sources, tmp_path) == []


def test_an_invalid_sex_is_kept_and_is_the_only_error(tmp_path):
    sources = classic(cases.COARSE, PatientSex="U")
    found = complaints(cases.every_kind(sources), sources, tmp_path)
    assert found
    assert all("PatientSex" in line and "<U>" in line for line in found)


def test_the_check_notices_a_changed_issuer(tmp_path):
    sources = classic(cases.COARSE)
    objects = build_not_analysed("No.", sources[0], RUN).objects
    objects[0].IssuerOfPatientID = "ELSEWHERE"
    assert any("IssuerOfPatientID" in line for line in complaints(objects, sources, tmp_path))


@pytest.mark.parametrize(
    "scan", ["contrast-ge-1.25mm", "contrast-calcified-1mm", "contrast-ge-2.5mm", "unenhanced-philips-1mm"]
)
def test_real_headers_give_valid_results(scan, scans, tmp_path):
    sources = [dcmread(file, stop_before_pixels=True) for file in sorted((scans / scan).glob("*.dcm"))]
    assert complaints(cases.every_kind(sources), sources, tmp_path) == []
