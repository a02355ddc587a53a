"""What the report says, in the outline that the summary page, the text SR and the PDF share."""

from dataclasses import replace

import pytest

from ai_core.findings.analysis import CadRads
from reporting import outline, wording
from reporting.dicom.header import Header
from reporting.sr.text_report import text_report
from tests.reporting import cases
from tests.reporting.sources import RUN, classic, reread
from tests.support.analyses import BUILDERS


def report(name, **changes):
    return dict(outline.sections(replace(cases.analysis(name), **changes), RUN))


def test_the_summary_of_a_diseased_heart():
    assert dict(report("calcified")["Summary"]) == {
        "Agatston calcium score": "412. LM 0, LAD 32, LCx 380, RCA 0. Volume 329 mm3.",
        "Segment involvement score": "3.",
        "Plaque volume": (
            "207 mm3. Calcified 64 mm3, non-calcified 143 mm3 (16 mm3 low attenuation), in the graded segments."
        ),
        "High-risk plaque": "1 detected. In pLAD (lesion 1).",
        "Stents": "None detected.",
        "Bypass grafts": "None detected.",
        "Coronary dominance": "Right.",
        "Image quality": "Good. Aorta 420 HU, noise 27 HU.",
        "Series and phase": RUN.source_note,
        "Multi-task network's own score": "3.7 on the 0-5 scale.",
    }


def test_with_no_tree_nothing_reads_as_normal():
    said = dict(report("no_tree")["Summary"])
    del said["Series and phase"]
    assert all(text.startswith("Not ") for text in said.values())


def test_under_n_amounts_are_lower_bounds():
    occluded, partial = (dict(report(name)["Summary"]) for name in ("occluded", "partial_tree"))
    assert occluded["Segment involvement score"] == "At least 1. Segments not read: 1."
    assert occluded["Plaque volume"].startswith("At least 130 mm3.")
    assert partial["Segment involvement score"] == "0 in the graded segments. Segments not read: 5."
    assert partial["Stents"] == partial["High-risk plaque"] == "None in the graded segments."


def test_a_treated_heart_has_no_score_and_says_why():
    said = dict(report("treated")["Summary"])
    assert said["Agatston calcium score"] == "Not scored. The heart has a stent or a graft."
    assert said["Stents"] == "2 detected. In pRCA, mLAD (not readable)."
    assert said["Bypass grafts"] == f"Present. {wording.GRAFT_NOTICE}"
    assert "Multi-task network's own score" not in said
    assert report("treated")["Findings"][-1][1].endswith("restenosis is not excluded")


def test_a_high_risk_plaque_lists_its_features():
    assert report("calcified")["Findings"][0][1].startswith(
        "pLAD: 74% stenosis, mixed plaque; "
        "high-risk plaque: positive remodelling (index 1.25), spotty calcium (under 3 mm); likely 66-82%"
    )


@pytest.mark.parametrize("category", ["0", "1", "2", "3", "4A", "4B", "5", "N"])
def test_advice_waits_for_an_evaluation_on_patients(category):
    evaluated = replace(cases.analysis("normal").model, evaluated_on_patients=True)
    assert "Recommendations" not in report("normal", cad_rads=CadRads(category))
    advice = report("normal", cad_rads=CadRads(category), model=evaluated)["Recommendations"]
    assert advice[0][1].startswith("For stable chest pain.")


def test_a_sentence_that_starts_with_a_segment_keeps_its_spelling():
    assert [wording.capitalised(x) for x in ("pLAD is lost", "the pLAD", "")] == ["pLAD is lost", "The pLAD", ""]


@pytest.mark.parametrize("name", BUILDERS)
def test_the_text_report_holds_the_outline_in_ascii_with_one_meaning_for_each_code(name):
    analysis, sources = cases.analysis(name), classic(cases.COARSE)
    result = reread(text_report(analysis, sources, Header(sources[0], RUN, analysis.model)))
    meanings = {}

    def heading(item):
        (code,) = item.ConceptNameCodeSequence
        assert meanings.setdefault(code.CodeValue, code.CodeMeaning) == code.CodeMeaning
        return code.CodeMeaning

    read = {
        heading(section): [(heading(item), item.TextValue) for item in section.ContentSequence]
        for section in result.ContentSequence
        if section.ValueType == "CONTAINER"
    }
    assert read == report(name)
    assert str(read).isascii() and len(read["Segments"]) == 18
    assert "napkin-ring" in read["Limitations"][0][1]
