import re
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest
from pydicom.uid import ExplicitVRLittleEndian, generate_uid

from ai_core.errors import UnsuitableInput
from reporting import PreviousResult, ResultOptions, RunInfo, build_not_analysed, build_results, is_own_result
from tests.reporting import cases
from tests.reporting.cases import every_kind
from tests.reporting.sources import RUN, STUDY_UID, all_text, classic, dataset, encoded, reread, values
from tests.reporting.validators import pdf_text
from tests.support.analyses import BUILDERS, MODEL


def quick(sources=None, run=RUN, **changes):
    return build_results(replace(cases.analysis("no_tree"), **changes), sources or cases.headers(), run)


def texts(results):
    """All that each report and each page says."""
    return [all_text(reread(x)) for x in results.objects if x.Modality == "SR"] + [x.text for x in results.pages]


def uids(results):
    return {uid for x in results.objects for uid in (x.SOPInstanceUID, x.SeriesInstanceUID)}


def test_objects_form_three_series_of_the_source_study():
    results = cases.results("diseased")
    objects = [reread(x) for x in results.objects]
    assert [(x.SeriesNumber, x.SeriesDescription, x.InstanceNumber) for x in objects] == [
        (9003, "RESEARCH AI CAD-RADS measurements", 1),
        (9002, "RESEARCH AI CAD-RADS report", 1),
        *((9001, "RESEARCH AI CAD-RADS pages", number) for number in range(1, len(results.pages) + 1)),
    ]
    assert len(uids(results)) == len(objects) + 3
    assert {(x.StudyInstanceUID, x.file_meta.TransferSyntaxUID) for x in objects} == {
        (STUDY_UID, ExplicitVRLittleEndian)
    }
    for capture, page in zip(objects[2:], results.pages, strict=True):
        assert np.array_equal(capture.pixel_array, page.image)


def test_options_add_the_pdf_and_the_segmentation_and_drop_the_text_report():
    usual, objects = cases.results("diseased").objects, cases.all_results("diseased").objects
    assert list(map(encoded, objects[:-2])) == list(map(encoded, usual))
    assert [(x.SeriesNumber, x.SeriesDescription, x.SOPClassUID.name) for x in objects[-2:]] == [
        (9004, "RESEARCH AI CAD-RADS PDF", "Encapsulated PDF Storage"),
        (9005, "RESEARCH AI coronary lumen", "Segmentation Storage"),
    ]
    without = quick(run=replace(RUN, options=ResultOptions(text_report=False)))
    assert {x.SeriesNumber for x in without.objects} == {9003, 9001}


@pytest.mark.parametrize("name", BUILDERS)
def test_every_report_and_page_has_the_category_and_the_notices(name):
    for text in texts(cases.results(name)):
        assert cases.analysis(name).cad_rads.text in text
        for notice in ("Research use only", "Unverified", MODEL.trained_on, "outside the coronaries were not assessed"):
            assert notice in text
        assert RUN.source_note in text


def test_text_report_lists_every_segment_lesion_and_note():
    report = reread(cases.results("occluded").objects[1])
    assert report.ConceptNameCodeSequence[0].CodeValue == "18748-4"
    assert values(report, "121073") == ["CAD-RADS 5/P1/N: total occlusion."]
    assert "mRCA: occlusion, non-calcified plaque" in all_text(report)
    assert values(report, "SCCT3") == ["not graded, non-diagnostic (too little contrast beyond the occlusion)"]
    assert all(len(values(report, f"SCCT{number}")) == 1 for number in range(1, 19))
    assert "N: the dRCA is not graded." in all_text(report)


def test_wording_is_guarded_until_the_weights_are_evaluated_on_patients():
    guarded = "plaque or stenosis detected by the algorithm"
    assert all(guarded in text for text in texts(cases.results("normal"))[:3])
    evaluated = replace(cases.analysis("normal"), model=replace(MODEL, evaluated_on_patients=True), readings=())
    results = build_results(evaluated, cases.headers(), RUN)
    assert not any(guarded in text for text in texts(results))
    assert not any(x.SeriesDescription.startswith("RESEARCH") for x in results.objects)


def test_own_text_is_ascii():
    for text in texts(quick(notes=("Stenosis \u226550 %\nin the r\u00e9sum\u00e9 \u5fc3.",))):
        assert "Stenosis >=50 % in the resume ?." in text


def test_a_retry_gives_the_same_bytes_whatever_the_slice_order():
    run, unenhanced = replace(RUN, options=cases.EVERYTHING), cases.calcium_headers()[::-1]
    again = build_results(cases.analysis("calcified"), cases.headers()[::-1], run, calcium_sources=unenhanced)
    assert list(map(encoded, again.objects)) == list(map(encoded, cases.all_results("calcified").objects))


def test_every_kind_of_a_later_run_has_new_uids_and_names_what_it_replaces():
    first = every_kind(cases.headers())
    second = every_kind(cases.headers(), RunInfo("second", 2, replaces=(PreviousResult.of(first[0]),)))
    for before, after in zip(first, second, strict=True):
        assert before.SOPInstanceUID != after.SOPInstanceUID
        assert before.SeriesInstanceUID != after.SeriesInstanceUID
        said = pdf_text(after) if after.Modality == "DOC" else after.get("ImageComments") or all_text(after)
        assert f"Replaces the earlier result {first[0].SOPInstanceUID}" in said
        assert "Research use only" in said


def test_a_later_run_has_new_uids_and_names_what_it_replaces():
    first = quick()
    second = quick(run=RunInfo("second", 2, replaces=(first.reference,)))
    assert not uids(first) & uids(second)
    for text in texts(second):
        assert f"Run 2. Replaces the earlier result {first.objects[0].SOPInstanceUID}." in text
    assert not any("Replaces" in text for text in texts(first))
    assert all(x.SeriesDescription.endswith("(run 2)") for x in second.objects)
    (series,) = reread(second.objects[0]).PredecessorDocumentsSequence[0].ReferencedSeriesSequence
    assert series.SeriesInstanceUID == first.objects[0].SeriesInstanceUID
    assert series.ReferencedSOPSequence[0].ReferencedSOPInstanceUID == first.objects[0].SOPInstanceUID


def test_a_replaced_page_is_named_but_is_no_predecessor_document():
    refusal = build_not_analysed("No.", cases.headers()[0], RUN).reference
    report = quick(run=RunInfo("second", 2, replaces=(refusal,))).objects[0]
    assert refusal.sop_instance_uid in all_text(report)
    assert "PredecessorDocumentsSequence" not in report


def test_new_weights_are_a_new_device():
    retrained = quick(model=replace(MODEL, checksum="07" * 32))
    assert (
        retrained.objects[0].DeviceUID != quick().objects[0].DeviceUID == quick(run=RunInfo("b")).objects[0].DeviceUID
    )


def test_not_analysed_is_one_page_with_the_reason_and_no_category():
    bare = dataset(StudyInstanceUID=STUDY_UID)
    results = build_not_analysed("Slices are 2.5 mm thick.", bare, RUN)
    (capture,), (page,) = map(reread, results.objects), results.pages
    assert (capture.SeriesNumber, capture.SeriesDescription) == (9009, "RESEARCH AI CCTA not analysed")
    assert re.search("Research use only.*Not analysed Reason: Slices are 2.5 mm thick", page.text)
    assert "CAD-RADS" not in page.text


def test_a_source_without_a_study_is_refused_by_name():
    with pytest.raises(UnsuitableInput, match="StudyInstanceUID"):
        build_not_analysed("No.", dataset(PatientID="P1"), RUN)


@pytest.mark.parametrize(("seed", "number"), [("", 1), ("seed", 0)])
def test_a_run_needs_a_seed_and_a_number(seed, number):
    with pytest.raises(ValueError, match="run"):
        RunInfo(seed, number)


def test_an_unknown_sr_class_is_refused_before_any_run():
    with pytest.raises(ValueError, match="comprehensive-3d, not 'basic'"):
        ResultOptions(sr_class="basic")


def test_sources_are_left_as_they_were():
    sources = classic(cases.COARSE)
    before = list(map(encoded, sources))
    for result in quick(sources).objects:
        result.PatientID = "edited"
    assert list(map(encoded, sources)) == before


def test_times_are_on_the_source_s_clock():
    run = replace(RUN, created=datetime(2026, 3, 4, 23, 30, tzinfo=UTC))
    for result in every_kind(classic(cases.COARSE, TimezoneOffsetFromUTC="+0900"), run):
        assert (result.ContentDate, result.ContentTime, result.TimezoneOffsetFromUTC) == ("20260305", "083000", "+0900")


def test_own_results_are_known_after_losing_either_mark():
    for result in every_kind(cases.headers()):
        assert is_own_result(result)
        assert is_own_result(dataset(SOPInstanceUID=result.SOPInstanceUID))
        result.SOPInstanceUID, result.Manufacturer = generate_uid(None), "A router"
        assert is_own_result(result)


@pytest.mark.parametrize(
    "other",
    [
        dataset(),
        dataset(Modality="SR", Manufacturer="Another maker", SOPInstanceUID=generate_uid(None)),
        dataset(Modality="OT", SOPInstanceUID="2.25." + "9" * 50),
        dataset(Modality="CT", Manufacturer="ccta-node", ManufacturerModelName="ccta-node"),
    ],
)
def test_other_objects_are_not_own_results(other):
    assert not is_own_result(other)
