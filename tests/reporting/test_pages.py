import re
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from ai_core.geometry.mpr import MPR_MM
from reporting.pages import style
from reporting.pages.canvas import Canvas, line_height, spread, text_width, wrapped
from reporting.pages.not_analysed import not_analysed_page
from reporting.pages.shading import Window, heat_legend, with_heat
from reporting.pages.stretch import Stretch
from reporting.pages.summary import summary_page
from reporting.pages.vessel import vessel_pages
from tests.reporting import cases
from tests.reporting.sources import RUN
from tests.support.analyses import BUILDERS


def stretch_of(name, vessel):
    analysis = cases.analysis(name)
    return Stretch.of(next(x for x in analysis.readings if x.vessel.name == vessel), analysis)


def first_vessel_page(name, **changes):
    analysis = cases.analysis(name)
    analysis = replace(analysis, readings=(replace(analysis.readings[0], **changes),))
    return np.asarray(vessel_pages(analysis, RUN)[0].image)


def test_pages_come_in_reading_order_with_file_safe_names():
    names = [page.name for page in cases.results("diseased").pages]
    assert names == ["01-summary", "02-lad", "03-lcx", "04-rca", "05-d1", "06-om1", "07-r-pda"]
    assert len(cases.results("crowded").pages) == 13


@pytest.mark.parametrize("name", BUILDERS)
def test_a_usual_study_s_pages_have_one_size(name):
    assert len({page.image.size for page in cases.results(name).pages}) == 1


@pytest.mark.parametrize("name", [*BUILDERS, "crowded"])
def test_summary_has_every_segment_reason_and_note(name):
    analysis, text = cases.analysis(name), cases.results(name).pages[0].text
    for finding in analysis.segments:
        percent = finding.stenosis_percent
        grade = finding.status.replace("_", ".") if percent is None else f"{percent}%"
        assert re.search(f"{finding.segment:d} {finding.segment.label} {grade}", text)
        assert finding.reason in text
    assert all(note in text for note in analysis.notes)
    assert ("scan ends inside the heart" in text) == analysis.cut_short


@pytest.mark.parametrize("name", [*BUILDERS, "crowded"])
def test_no_text_leaves_its_page_or_touches_other_text(name, monkeypatch):
    placed, write = {}, Canvas.text

    def recording(canvas, x, top, text, size=style.BODY, *args, **kwargs):
        right = write(canvas, x, top, text, size, *args, **kwargs)
        ink = (right - text_width(text, size), top + 0.2 * size, right, top + 0.9 * line_height(size))
        placed.setdefault(canvas, []).append((text, ink))
        return right

    monkeypatch.setattr(Canvas, "text", recording)
    summary_page(cases.analysis(name), RUN)
    vessel_pages(cases.analysis(name), RUN)
    not_analysed_page("A long reason. " * 120 + "x" * 300, RUN)
    for canvas, texts in placed.items():
        for text, (left, top, right, bottom) in texts:
            assert 0 <= left <= right <= canvas.image.width and 0 <= top <= bottom <= canvas.image.height, text
        for (one, a), (other, b) in combinations(texts, 2):
            assert a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1], (one, other)


def test_the_tree_says_what_it_lacks():
    assert "Not found: pRCA, mRCA, dRCA, R-PDA" in cases.results("partial_tree").pages[0].text
    assert "No coronary artery was traced" in cases.results("no_tree").pages[0].text


def test_heat_changes_one_view_only_and_only_at_the_lesion():
    reading = cases.analysis("diseased").readings[0]
    cold = first_vessel_page("diseased", grad_cam=np.zeros_like(reading.grad_cam))
    rows, columns = np.nonzero((first_vessel_page("diseased") != cold).any(axis=2))
    assert 0 < np.ptp(rows) < 100
    arrowheads = np.nonzero((cold[rows.min() - 60 : rows.min()] == style.stenosis_colour(74)).all(axis=2))[1]
    assert columns.mean() == pytest.approx(arrowheads.mean(), abs=2)


def test_a_normal_vessel_does_not_glow():
    reading = cases.analysis("normal").readings[0]
    assert reading.grad_cam.max() > 0
    assert np.array_equal(first_vessel_page("normal"), first_vessel_page("normal", grad_cam=0 * reading.grad_cam))


def test_anatomy_shows_through_the_hottest_overlay():
    dark, light = (with_heat(Image.new("RGB", (4, 4), (grey,) * 3), np.ones((2, 2))) for grey in (40, 200))
    assert (np.asarray(light).astype(int) - np.asarray(dark) > 40).all()


def test_heat_grows_lighter_so_that_it_reads_without_colour():
    lightness = np.asarray(heat_legend((256, 1)).convert("L"))[0].astype(int)
    assert (np.diff(lightness[96::16]) > 0).all()


@pytest.mark.parametrize("lumen_hu", [None, 160, 420, 900])
def test_window_separates_fat_plaque_lumen_and_calcium(lumen_hu):
    lumen = lumen_hu or 400
    picture = Window.for_lumen(lumen_hu).picture(np.array([[-100, 60, lumen, 1.6 * lumen]]), (4, 1))
    assert (np.diff(np.asarray(picture)[0, :, 0].astype(int)) >= 20).all()


def test_an_ungraded_vessel_has_no_profile_and_no_grade_colour():
    pages = {page.name: page for page in cases.results("diseased").pages}

    def count(name, colour):
        return (np.asarray(pages[name].image)[:750] == colour).all(axis=2).sum()

    for colour in (style.LUMEN, style.stenosis_colour(0)):
        assert count("06-om1", colour) == 0 < count("05-d1", colour)
    assert "OM1: not graded, too small (1.2 mm wide at its start)" in pages["06-om1"].text


def test_a_grade_in_doubt_is_marked_wherever_it_is_drawn():
    summary, lad = cases.results("crowded").pages[:2]
    assert "mLAD 42% (?)" in summary.text
    assert "mLAD 42% (?)" in lad.text


def test_a_branch_shows_only_a_few_mm_of_its_parent():
    branch, trunk = stretch_of("normal", "R-PDA"), stretch_of("normal", "RCA")
    assert branch.origin * MPR_MM > 100
    assert (branch.origin - branch.start) * MPR_MM == pytest.approx(4, abs=MPR_MM)
    assert trunk.start == trunk.origin == 0


def test_every_lesion_has_a_cross_section():
    text = " ".join(page.text for page in cases.results("crowded").pages)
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


@settings(deadline=None, max_examples=40)
@given(st.lists(st.tuples(st.integers(0, 1000), st.integers(1, 100)), max_size=10))
def test_spread_labels_stay_apart_and_in_bounds(labels):
    labels.sort()
    widths = [width for _, width in labels]
    lefts = spread([centre for centre, _ in labels], widths, 0, 1000)
    edges = [0, *(edge for left, width in zip(lefts, widths, strict=True) for edge in (left, left + width)), 1000]
    assert edges == sorted(edges)


@settings(deadline=None, max_examples=40)
@given(st.text("Wil. ", max_size=120))
def test_wrapping_fits_and_loses_nothing(text):
    lines = wrapped(text, style.BODY, 90)
    assert all(text_width(line, style.BODY) <= 90 for line in lines)
    assert "".join(lines).replace(" ", "") == text.replace(" ", "")
