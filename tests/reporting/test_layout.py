"""Whether the pages can be read: nothing collides, and nothing depends on colour vision."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from skimage.color import deltaE_ciede2000, rgb2lab

from ai_core.findings.calcium import ARTERIES
from reporting.pages import style
from reporting.pages.canvas import Canvas, line_height, spread, text_width, wrapped
from reporting.pages.not_analysed import not_analysed_page
from reporting.pages.order import build_pages
from reporting.pages.shading import Window, heat_legend, with_heat
from reporting.pages.sheet import HEIGHT, WIDTH
from tests.reporting import cases
from tests.reporting.sources import RUN
from tests.support.analyses import BUILDERS, GRID, calcium_score

# On linear RGB, after Machado, Oliveira and Fernandes (2009), at full severity.
VISION = {
    "normal": np.eye(3),
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}


def lab_as_seen(colours, vision):
    linear = (np.asarray(colours) / 255) ** 2.2 @ np.transpose(VISION[vision])
    return rgb2lab(linear.clip(0, 1) ** (1 / 2.2))


@pytest.fixture
def collisions(monkeypatch):
    """A function that lists the text drawn so far that leaves its page or touches other text."""
    placed, write = {}, Canvas.text

    def recording(canvas, x, top, text, size=style.BODY, *args, **kwargs):
        right = write(canvas, x, top, text, size, *args, **kwargs)
        ink = (right - text_width(text, size), top + 0.2 * size, right, top + 0.9 * line_height(size))
        placed.setdefault(canvas, []).extend([(text, ink)] * bool(text))
        return right

    def found():
        assert placed
        for texts in placed.values():
            yield from (text for text, box in texts if min(box) < 0 or box[2] > WIDTH or box[3] > HEIGHT)
            for (one, a), (other, b) in combinations(texts, 2):
                if a[2] > b[0] and b[2] > a[0] and a[3] > b[1] and b[3] > a[1]:
                    yield one, other

    monkeypatch.setattr(Canvas, "text", recording)
    return lambda: list(found())


@pytest.mark.parametrize("name", [*BUILDERS, "crowded"])
def test_pages_have_one_size_and_no_text_collides(name, collisions):
    assert {page.image.size for page in build_pages(cases.analysis(name), RUN)} == {(WIDTH, HEIGHT)}
    assert not collisions()


@pytest.mark.parametrize("scores", [(), (1234.0,) * 4], ids=["zero", "huge"])
def test_the_longest_wording_fits(scores, collisions):
    base = cases.analysis("crowded")
    deposits = [(artery, base.lesions[0].position_mm, score) for artery, score in zip(ARTERIES, scores, strict=False)]
    model = replace(base.model, evaluated_on_patients=True, evaluated_on="many patients, " * 40)
    analysis = replace(base, model=model, calcium=calcium_score(GRID, deposits))
    build_pages(analysis, replace(RUN, number=12, source_note="A long note. " * 20))
    assert not collisions()


def test_a_long_reason_fits_the_not_analysed_page(collisions):
    assert "This is not a normal result" in not_analysed_page("A long reason. " * 120 + "x" * 300, RUN).text
    assert not collisions()


def test_a_usual_summary_takes_one_page_in_a_later_run():
    analysis = replace(cases.analysis("treated"), readings=())
    assert len(build_pages(analysis, replace(RUN, number=2))) == 1


@pytest.mark.parametrize("vision", VISION)
def test_stenosis_colours_stay_apart_for_colour_blind_readers(vision):
    seen = lab_as_seen([*(band.colour for band in style.BANDS), style.PANEL], vision)
    assert min(deltaE_ciede2000(*pair) for pair in combinations(seen, 2)) > 12


def test_a_worse_grade_has_a_wider_line_so_that_it_reads_in_grey():
    widths = [style.band(percent).width for percent in (0, 24, 49, 69, 70)]
    assert widths == sorted(set(widths))


@pytest.mark.parametrize("vision", VISION)
def test_heat_grows_lighter_so_that_it_reads_without_colour(vision):
    lightness = lab_as_seen(np.asarray(heat_legend((256, 1)))[0, 96::16], vision)[:, 0]
    assert (np.diff(lightness) > 0).all()


def test_heat_is_outlined_so_that_it_cannot_pass_for_a_lumen_in_grey():
    row = np.asarray(with_heat(Image.new("RGB", (60, 1)), np.array([[0, 0, 1, 1, 0, 0.0]])))[0]
    coloured, outline = np.flatnonzero(np.ptp(row, axis=1) > 60), np.flatnonzero((row == style.INK).all(axis=1))
    assert len(outline) == 2 and outline[0] < coloured.min() < coloured.max() < outline[1]


def test_anatomy_shows_through_the_hottest_overlay():
    dark, light = (with_heat(Image.new("RGB", (4, 4), (grey,) * 3), np.ones((2, 2))) for grey in (40, 200))
    assert (np.asarray(light).astype(int) - np.asarray(dark) > 40).all()


@pytest.mark.parametrize("lumen_hu", [None, 160, 420, 900])
def test_window_separates_fat_plaque_lumen_and_calcium(lumen_hu):
    lumen = lumen_hu or 400
    picture = Window.for_lumen(lumen_hu).picture(np.array([[-100, 60, lumen, 1.6 * lumen]]), (4, 1))
    assert (np.diff(np.asarray(picture)[0, :, 0].astype(int)) >= 20).all()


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
