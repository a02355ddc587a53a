"""What the pages show. `test_layout.py` checks that it can be read."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from ai_core.findings.calcium import LEFT_OUT
from ai_core.findings.tree import Ending
from ai_core.geometry.mpr import MPR_MM, VesselView
from reporting import outline, wording
from reporting.pages import style
from reporting.pages.calcium import slabs
from reporting.pages.order import build_pages
from reporting.pages.stretch import Stretch
from reporting.pages.vessel import vessel_sheets
from tests.reporting import cases
from tests.reporting.sources import RUN
from tests.support.analyses import BUILDERS, GRID, calcium_score


@cache
def pages(name):
    return build_pages(cases.analysis(name), RUN)


def text_of(name, title):
    return " ".join(page.text for page in pages(name) if page.title.startswith(title))


def stretch_of(name, vessel, **changes):
    analysis = cases.analysis(name)
    return Stretch.of(replace(next(x for x in analysis.readings if x.vessel.name == vessel), **changes), analysis)


def sheet_of(name, vessel, **changes):
    (sheet,) = vessel_sheets([stretch_of(name, vessel, **changes)], cases.analysis(name), RUN)
    return sheet


def pixels_of(name, vessel, **changes):
    """Above the legend."""
    return np.asarray(sheet_of(name, vessel, **changes).image)[:1050]


def test_pages_come_in_reading_order_with_file_safe_names():
    assert [page.name for page in pages("calcified")] == [
        *("01-coronary-cta-summary", "02-lad", "03-lcx", "04-rca", "05-d1-om1-r-pda"),
        *("06-cross-sections", "07-calcium-score"),
    ]
    assert [page.title for page in pages("normal")][1:] == ["LAD", "LCx", "RCA", "D1, OM1, R-PDA"]
    assert len(pages("no_tree")) == 1


def test_drawing_again_gives_the_same_pixels():
    again = build_pages(cases.analysis("calcified"), RUN)
    assert [page.image.tobytes() for page in again] == [page.image.tobytes() for page in pages("calcified")]


@pytest.mark.parametrize("name", [*BUILDERS, "crowded"])
def test_summary_has_every_segment_reason_note_and_figure(name):
    analysis, text = cases.analysis(name), text_of(name, "Coronary CTA: summary")
    for finding in analysis.segments:
        percent = finding.stenosis_percent
        grade = finding.status.replace("_", ".") if percent is None else f"{percent}%"
        assert re.search(f"{finding.segment:d} {finding.segment.label} {grade}", text)
        assert finding.reason in text
    assert all(note in text for note in analysis.notes)
    assert ("scan ends inside the heart" in text) == analysis.cut_short
    for fact in (*outline.amounts(analysis), *outline.circumstances(analysis, RUN), outline.not_assessed()):
        assert " ".join(filter(None, [fact.label, wording.capitalised(fact.value), fact.detail])) in text


def test_the_summary_advises_only_once_the_weights_were_evaluated_on_patients():
    research = cases.analysis("no_tree")
    evaluated = replace(research, model=replace(research.model, evaluated_on_patients=True))
    assert "stable chest pain" in build_pages(evaluated, RUN)[0].text
    assert "stable chest pain" not in pages("no_tree")[0].text


def test_the_tree_says_what_it_lacks():
    assert "Not found: pRCA, mRCA, dRCA, R-PDA" in pages("partial_tree")[0].text
    assert "No coronary artery was traced" in pages("no_tree")[0].text


def test_every_page_of_a_grafted_heart_warns_of_it():
    assert all(wording.GRAFT_NOTICE in page.text for page in pages("treated"))
    assert not any(wording.GRAFT_NOTICE in page.text for page in pages("diseased"))


def test_heat_changes_one_view_only_and_only_at_the_lesion():
    shape = cases.analysis("diseased").readings[0].grad_cam.shape
    cold, hot = (pixels_of("diseased", "LAD", grad_cam=np.full(shape, level)) for level in (0.0, 1.0))
    rows, columns = np.nonzero((hot != cold).any(axis=2))
    assert np.ptp(rows) < 130 and np.ptp(columns) < 130  # one view is 123 pixels wide and 870 high
    gutter = cold[:, columns.min() - 12 : columns.min()]
    arrowhead = np.nonzero((gutter == style.band(74).colour).all(axis=2))[0]
    assert rows.mean() == pytest.approx(arrowhead.mean(), abs=2)


def test_a_normal_vessel_does_not_glow_whatever_its_heat():
    shape = cases.analysis("normal").readings[0].grad_cam.shape
    assert np.array_equal(*(pixels_of("normal", "LAD", grad_cam=np.full(shape, level)) for level in (0.0, 1.0)))


def test_an_ungraded_vessel_has_no_profile_and_no_grade_colour():
    for colour in (style.LUMEN, style.band(0).colour):
        assert not (pixels_of("diseased", "OM1") == colour).all(axis=2).any()
        assert (pixels_of("diseased", "D1") == colour).all(axis=2).any()
    assert "OM1 too small 1.2 mm wide at its start." in text_of("diseased", "D1")
    assert "mLAD N/D" in text_of("partial_tree", "LAD")


@pytest.mark.parametrize("ending", Ending)
def test_a_trace_that_stops_early_says_so_and_is_worth_a_look(ending):
    sheet, early = sheet_of("normal", "D1", ending=ending), ending not in (Ending.TAPERS, Ending.DIVIDES)
    assert ("nothing beyond was read" in " ".join(sheet.written)) == sheet.main == early


def test_a_grade_in_doubt_is_marked_wherever_it_is_drawn():
    assert pages("crowded")[0].text.count("mLAD 42% (?)") == 2  # in the tree and in the table
    assert "mLAD 42% (?)" in text_of("crowded", "LAD")
    assert "mixed plaque The graders disagree across 50%" in text_of("crowded", "Cross-sections")


def test_stents_and_dense_calcium_get_a_wide_window():
    sections = cases.analysis("normal").readings[0].view.sections.copy()
    sections[100, 21:23, 25:27] = 1100  # in the cut at 90 degrees only
    assert "wide 90\u00b0" in sheet_of("normal", "LAD", view=VesselView(sections)).written
    assert "wide 0\u00b0" in sheet_of("treated", "RCA").written
    assert "wide" not in " ".join(sheet_of("normal", "LAD").written)
    assert re.search("Stent 2 In the mLAD .* not readable.* W 1500 / L 450", text_of("treated", "Cross-sections"))


def test_spare_width_goes_to_more_angles():
    assert "45\u00b0" not in sheet_of("normal", "RCA").written
    assert {"45\u00b0", "135\u00b0"} < set(sheet_of("normal", "RCA", curved=()).written)


def test_a_branch_shows_only_a_few_mm_of_its_parent():
    branch, trunk = stretch_of("normal", "R-PDA"), stretch_of("normal", "RCA")
    assert branch.origin * MPR_MM > 100
    assert (branch.origin - branch.start) * MPR_MM == pytest.approx(4, abs=MPR_MM)
    assert trunk.start == trunk.origin == 0


def test_every_lesion_has_a_cross_section():
    text = text_of("crowded", "Cross-sections")
    for number, lesion in enumerate(cases.analysis("crowded").lesions, 1):
        assert text.count(f"#{number} {lesion.segment.label} {lesion.stenosis_percent}%") == 1


def test_reference_is_healthy_and_upstream_or_else_missing():
    stretch = stretch_of("occluded", "RCA")
    (mark,) = stretch.marks
    point = stretch.reference_point(mark)
    assert 4 < (mark.point - point) * MPR_MM < 10
    assert stretch.reading.lumen_diameter_mm[point] > 0.95 * stretch.reading.reference_diameter_mm[point]
    stub = stretch_of("crowded", "L-PLB")
    assert stub.reference_point(stub.marks[0]) is None


def test_the_calcium_page_gives_each_artery_s_score():
    assert "Agatston calcium score: 412 LM 0 LAD 32 LCx 380 RCA 0 left out" in text_of("calcified", "Calcium")


def test_a_score_of_zero_has_its_page_too():
    analysis = replace(cases.analysis("no_tree"), calcium=calcium_score(GRID, []))
    assert "Agatston calcium score: 0 along the traced arteries" in build_pages(analysis, RUN)[-1].text


@pytest.mark.parametrize("heights_mm", [[-100], [-80, -83, -140], range(-157, -72, 3)], ids=["one", "few", "all"])
def test_every_slice_with_counted_calcium_is_in_exactly_one_slab(heights_mm):
    score = calcium_score(GRID, [("LAD", np.array([20.0, -40.0, z]), 9.0) for z in heights_mm])
    shown = np.zeros(len(score.labels), int)
    for slab in slabs(score):
        shown[slab] += 1
    assert (shown[((score.labels > 0) & (score.labels != LEFT_OUT)).any(axis=(1, 2))] == 1).all()
    assert len(slabs(score)) <= 7
