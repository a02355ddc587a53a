import json
from dataclasses import replace
from io import BytesIO

import numpy as np
import pytest
from PIL import Image
from pydicom import dcmread

from ai_core.errors import ProductError
from ai_core.findings.analysis import CadRads
from dicomnode.intake.identity import conflict_in
from dicomnode.intake.instances import read_study
from dicomnode.intake.selection import select
from dicomnode.processing import study
from dicomnode.processing.folder import analyze_folder
from dicomnode.processing.outcome import Ending, History
from dicomnode.processing.study import explain_failure, process_study
from reporting import Results, RunInfo
from tests.support import analyses
from tests.support.stand_in import Script
from tests.support.studies import STUDY_UID, calcium_scan, changed, dose_report, enhanced, scout, series, write

RUN = RunInfo("seed")
HEAD = {"BodyPartExamined": "HEAD", "SeriesDescription": "CTA", "StudyDescription": "Stroke"}


@pytest.fixture
def process(tmp_path, analyzer):
    return lambda images, **options: process_study(write(images, tmp_path / "study"), analyzer, RUN, **options)


@pytest.fixture
def no_objects(monkeypatch):
    """Building them takes most of a test's time."""
    monkeypatch.setattr(study, "build_results", lambda *arguments, **options: Results((), ()))


def verdicts(outcome):
    return {verdict.number: verdict.code for verdict in outcome.series}


def phase(percent, script):
    return series(script, SeriesNumber=percent, SeriesDescription=f"CorCTA {percent}%")


def test_a_folder_gives_findings_objects_and_pages(tmp_path, analyzer):
    name = "Müller^Zoë"
    write(changed([*series(Script.DISEASED), *scout()], PatientName=name, SpecificCharacterSet="ISO_IR 100"), tmp_path)
    out = tmp_path / "out"
    analyze_folder(tmp_path, out, analyzer)
    findings = json.loads((out / "findings.json").read_text())
    assert findings["cad_rads"]["category"] == "4A"
    assert findings["timings_s"]["total"] > 0
    assert findings["source"]["note"] == "Analysed series 1: 40 slices of 1 mm, phase 75 %."
    assert [each["code"] for each in findings["series"]] == ["used", "localizer"]
    objects = [dcmread(path) for path in sorted(out.glob("*.dcm"))]
    assert {(each.StudyInstanceUID, str(each.PatientName)) for each in objects} == {(STUDY_UID, name)}
    assert objects[0].Modality == "SR"
    pictures = [each.pixel_array for each in objects if "PixelData" in each]
    for page, pixels in zip(sorted(out.glob("*.png")), pictures, strict=True):
        np.testing.assert_array_equal(Image.open(page), pixels)


def test_a_refusal_leaves_no_earlier_result_in_the_folder(tmp_path, analyzer):
    out = tmp_path / "out"
    write(series(), tmp_path / "good")
    write(series(Script.NO_CONTRAST), tmp_path / "bad")
    analyze_folder(tmp_path / "good", out, analyzer)
    (out / "notes.txt").touch()
    assert analyze_folder(tmp_path / "bad", out, analyzer).error.code == "no_contrast"
    assert [path.name for path in out.iterdir()] == ["notes.txt"]


def test_pixels_overrule_the_headers(process):
    outcome = process([*phase(75, Script.NO_CONTRAST), *series(SeriesNumber=2, SeriesDescription=None)])
    assert verdicts(outcome) == {75: "no_contrast", 2: "used"}


def test_another_phase_is_tried_only_after_n(process, analyzer):
    outcome = process([*phase(75, Script.BLURRED), *phase(40, Script.DISEASED), *phase(10, Script.NORMAL)])
    assert verdicts(outcome) == {75: "not_readable", 40: "used", 10: "not_chosen"}
    assert "phase 40 %, the most readable of 2" in outcome.findings["source"]["note"]
    assert len(analyzer.calls) == 2


def test_the_most_readable_of_three_unreadable_phases_is_reported(process):
    scripts = {75: Script.NOTHING_FOUND, 70: Script.BLURRED, 40: Script.NOTHING_FOUND, 10: Script.NORMAL}
    outcome = process([image for percent, script in scripts.items() for image in phase(percent, script)])
    assert verdicts(outcome) == {75: "not_readable", 70: "used", 40: "not_readable", 10: "not_chosen"}


@pytest.mark.parametrize(
    ("second", "expected", "words"),
    [
        ("4A", {75: "not_readable", 40: "used"}, "40 %, the most readable of 2"),
        ("2", {75: "used", 40: "not_chosen"}, "75 %, with the worst stenosis of 2"),
    ],
)
def test_n_beside_a_stenosis_leads_to_another_phase_that_never_lowers_it(tmp_path, no_objects, second, expected, words):
    results = iter([CadRads("4A", modifiers=("N",)), CadRads(second)])

    class InTurn:
        def analyze(self, volume, progress):
            return replace(analyses.no_tree(volume.grid), cad_rads=next(results))

    outcome = process_study(write([*phase(75, Script.NORMAL), *phase(40, Script.NORMAL)], tmp_path), InTurn(), RUN)
    assert verdicts(outcome) == expected
    assert words in outcome.findings["source"]["note"]


def test_which_identities_conflict(tmp_path):
    images = series(slices=32)
    whole = write(enhanced(images), tmp_path / "ccta")

    def conflict(others, **attributes):
        found = read_study([*whole, *write(changed(others, **attributes), tmp_path / "other")])
        return str(conflict_in(found, select(found)))

    assert "PatientName differs" in conflict(scout(), PatientName="Other^Ann")
    assert "PatientID differs" in conflict(dose_report(), PatientID="other")
    assert "PatientID differs" in conflict(images[:1], PatientID="the same instance of another")
    assert conflict(scout(), PatientSex=None) == conflict(dose_report(), PatientName="Testperson^A") == "None"


def test_the_operator_s_series_is_used_with_the_calcium_scan_although_it_was_tried_before(process, no_objects):
    chosen = phase(75, Script.BLURRED)
    images = [*chosen, *phase(40, Script.NORMAL), *calcium_scan(), *scout()]
    first = process(images)
    history = History(first.input_key, True, frozenset(first.tried_keys))
    outcome = process(images, history=history, series=chosen[0].SeriesInstanceUID)
    assert verdicts(outcome) == {75: "used", 40: "other_series_chosen", 2: "used_for_calcium", 90: "localizer"}


@pytest.mark.parametrize(("uid", "code"), [("1.2.3", "too_thick"), ("1.2.4", "no_such_series")])
def test_an_unsuitable_choice_is_refused_and_no_other_series_takes_its_place(process, analyzer, uid, code):
    outcome = process([*series(slices=32), *series(slices=3, thickness_mm=3, SeriesInstanceUID="1.2.3")], series=uid)
    assert (outcome.error.code, analyzer.calls) == (code, [])


def test_the_report_points_into_the_phase_that_was_used(process):
    systole = series(Script.NORMAL, NominalPercentageOfCardiacPhase=40)
    outcome = process(enhanced([*systole, *series(Script.DISEASED, NominalPercentageOfCardiacPhase=75)]))
    report = dcmread(BytesIO(outcome.objects[0].content))
    frames = {element.value for element in report.iterall() if element.keyword == "ReferencedFrameNumber"}
    assert min(frames) > len(systole)


@pytest.mark.parametrize(("script", "text"), [(Script.NORMAL, "CAD-RADS N"), (Script.DISEASED, "CAD-RADS 4A/P2/N")])
def test_a_gap_always_gives_n(process, script, text):
    images = series(script, slices=50)
    outcome = process(images[:10] + images[11:])
    assert outcome.findings["cad_rads"]["text"] == text
    assert outcome.findings["source"]["slices"] == 39
    assert "slices are missing" in outcome.findings["notes"][0]
    assert outcome.incomplete


@pytest.mark.parametrize(
    ("images", "ending", "code", "incomplete"),
    [
        (lambda: series(Script.NO_CONTRAST, 100) + series(thickness_mm=3), Ending.REFUSED, "no_contrast", False),
        (lambda: series(Script.NO_CONTRAST, 40), Ending.REFUSED, "no_contrast", True),
        (lambda: [i for i in series(Script.NO_CONTRAST, 100) if i.InstanceNumber != 50], Ending.REFUSED, "gap", True),
        (lambda: series(thickness_mm=3) + scout(), Ending.REFUSED, "too_thick", False),
        (lambda: series(slices=10), Ending.REFUSED, "too_short", True),
        (lambda: series() + series(PatientID="other"), Ending.REFUSED, "patient_conflict", False),
        (lambda: series() + series(StudyInstanceUID="1.2.3"), Ending.REFUSED, "several_studies", False),
        (lambda: series(Script.NO_CONTRAST, SeriesDescription="CaScore"), Ending.SKIPPED, "calcium_scan", False),
        (lambda: series(Script.NOTHING_FOUND, **HEAD), Ending.SKIPPED, "no_heart", False),
        (scout, Ending.SKIPPED, "localizer", False),
        (list, Ending.SKIPPED, "no_images", False),
    ],
)
def test_only_what_looks_like_a_ccta_gets_a_not_analysed_page(process, images, ending, code, incomplete):
    outcome = process(images())
    assert (outcome.ending, outcome.error.code, outcome.incomplete) == (ending, code, incomplete)
    assert outcome.findings is None
    assert len(outcome.objects) == (ending is Ending.REFUSED)


def test_a_failure_is_explained_without_touching_pixels(tmp_path):
    paths = write(series(PixelData=b"\0\0") + scout(), tmp_path)
    outcome = explain_failure(paths, ProductError("analysis_crashed", "It crashed."), RUN)
    assert (outcome.ending, outcome.error.code, len(outcome.objects)) == (Ending.FAILED, "analysis_crashed", 1)
    assert verdicts(outcome) == {1: "analysis_crashed", 90: "localizer"}


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_damaged_patient_attribute_counts_as_missing(tmp_path, analyzer):
    (path,) = write(enhanced(series()), tmp_path)
    path.write_bytes(path.read_bytes().replace(b"\x10\x00\x40\x00CS", b"\x10\x00\x40\x00C\xc2"))
    results = [dcmread(BytesIO(each.content)) for each in process_study([path], analyzer, RUN).objects]
    assert {(each.PatientID, each.PatientSex) for each in results} == {("PID-4711", "")}


def test_damaged_headers_give_a_refusal_or_reach_the_analyzer(tmp_path):
    class Reached(Exception):
        pass

    class Probe:
        def analyze(self, volume, progress):
            raise Reached

    uids = {"SeriesInstanceUID": f"{STUDY_UID}.1", "SOPInstanceUID": f"{STUDY_UID}.2"}  # random ones vary in length
    (path,) = write(changed(enhanced(series(slices=32)), **uids), tmp_path)
    original, random, codes = path.read_bytes(), np.random.default_rng(0), set()
    for _ in range(150):
        content = np.frombuffer(original, np.uint8).copy()
        content[random.integers(132, 1800, 2)] = random.integers(0, 256, 2)
        path.write_bytes(content.tobytes())
        try:
            codes.add(process_study([path], Probe(), RUN).error.code)
        except Reached:
            codes.add("analysed")
    assert {"analysed", "no_images", "missing_attribute"} <= codes
