"""A saved report, read back, says what findings.json says."""

import json
from dataclasses import replace

import pytest

from ai_core.errors import UnsuitableInput
from ai_core.findings.document import as_json
from reporting import build_results, read_report, wording
from tests.reporting import cases
from tests.reporting.sources import RUN, dataset, reread
from tests.support.analyses import BUILDERS, GRID, MODEL

ONLY_IN_THE_REPORT = {"box", "advice", "notices"}


def read(results):
    return json.loads(json.dumps(read_report(reread(results.objects[0]))))


def as_reported(analysis):
    """findings.json, with the four changes that the manual lists."""
    findings = json.loads(json.dumps(as_json(analysis))) | {"notes": wording.notes(analysis)}
    for segment, finding in zip(findings["segments"], analysis.segments, strict=True):
        segment["reason"] = wording.reason(finding)
        segment["plaque_mm3"] = segment["plaque_mm3"] if any((segment["plaque_mm3"] or {}).values()) else None
    for lesion in findings["lesions"]:
        lesion["length_mm"] = None if lesion["stenosis_percent"] == 100 else lesion["length_mm"]
        lesion["plaque"] = None if lesion["in_stent"] else lesion["plaque"]
    return findings


def assert_agrees(said, expected, path=""):
    if isinstance(said, dict):
        for key in said.keys() - ONLY_IN_THE_REPORT:
            assert_agrees(said[key], expected[key], f"{path}/{key}")
    elif isinstance(said, list):
        assert len(said) == len(expected), path
        for number, pair in enumerate(zip(said, expected, strict=True)):
            assert_agrees(*pair, f"{path}/{number}")
    elif isinstance(expected, float):
        coarse = path.endswith(("_mm", "_mm2", "multi_task_score"))
        assert said == pytest.approx(expected, abs=0.5 if path == "/aorta_hu" else 0.056 if coarse else 0.006), path
    else:
        assert said == expected, path


@pytest.mark.parametrize("name", [*BUILDERS, "crowded"])
def test_the_report_agrees_with_findings_json(name):
    said, expected = read(cases.results(name)), as_reported(cases.analysis(name))
    assert said.keys() - ONLY_IN_THE_REPORT == {
        *("cad_rads", "dominance", "agatston", "agatston_missing", "calcium", "segment_involvement_score"),
        *("plaque_mm3", "image_quality", "notes", "segments", "lesions", "stents", "grafts"),
        *("multi_task_score", "aorta_hu"),
    }
    assert_agrees(said, expected)
    assert [bool(each["box"]) for each in said["segments"]] == [
        bool(each["centerline_lps_mm"]) for each in expected["segments"]
    ]
    assert wording.NOT_ASSESSED_NOTICE in said["notices"]
    assert said["advice"] == []


@pytest.mark.parametrize("kind", ["classic", "enhanced"])
def test_boxes_are_where_findings_json_puts_lesions_stents_and_grafts(kind):
    said, expected = read(cases.results("treated", kind)), as_json(cases.analysis("treated"))
    (course,) = (graft["centerline_lps_mm"] for graft in expected["grafts"])
    positions = [each["position_lps_mm"] for each in expected["lesions"] + expected["stents"]]
    uids = [source.SOPInstanceUID for source in cases.headers(kind)]
    findings = said["lesions"] + said["stents"] + said["grafts"]
    for finding, position in zip(findings, [*positions, course[len(course) // 2]], strict=True):
        box = finding["box"]
        index = uids.index(box["sop_instance_uid"]) + (box["frame"] or 1) - 1
        assert index == pytest.approx(GRID.to_index(position)[0], abs=0.51 if "plaque" in finding else 1.5)
        assert GRID.to_lps([index, box["row"] - 0.5, box["column"] - 0.5])[:2] == pytest.approx(position[:2], abs=0.02)


def test_a_lesion_in_a_stent_advice_and_a_score_without_its_series_come_back():
    base = cases.analysis("calcified")
    analysis = replace(
        base,
        lesions=(base.lesions[0], replace(base.lesions[1], in_stent=True)),
        model=replace(MODEL, evaluated_on_patients=True),
        readings=(),
    )
    said = read(build_results(analysis, cases.headers(), RUN))
    assert_agrees(said, as_reported(analysis))
    assert [(each["in_stent"], each["plaque"]) for each in said["lesions"]] == [(False, "mixed"), (True, None)]
    assert said["calcium"]["arteries"] == {"LM": 0, "LAD": 32, "LCx": 380, "RCA": 0}
    assert said["advice"] == wording.advice(analysis) != []


def test_other_objects_are_refused():
    measurements, *others = cases.results("no_tree").objects
    foreign = dataset(Modality="SR", ConceptNameCodeSequence=measurements.ConceptNameCodeSequence)
    for other in (*others, foreign, cases.headers()[0]):
        with pytest.raises(UnsuitableInput, match="not a measurement report"):
            read_report(other)
