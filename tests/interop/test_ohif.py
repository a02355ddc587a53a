"""What a reader sees of the results in OHIF, served by Orthanc."""

import json
from dataclasses import replace
from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from ai_core.geometry.volume import Grid, Volume
from dicomnode.synthetic.series import ct_images, write_images
from reporting import RunInfo, build_results, wording
from tests.interop.ohif_site import DICOMWEB_PLUGIN, VIEWER
from tests.interop.orthanc import run_in_own_network
from tests.support import analyses
from tests.support.studies import enhanced
from tests.support.tools import require, unavailable

GRID = Grid.axial(np.array([-45.0, -80.0, -160.0]), np.array([75.0, 40.0, -70.0]), (1.5, 1, 1))
STUDIES = {"diseased": "diseased", "diseased-enhanced": "diseased", "normal": "normal", "no-tree": "no_tree"}
TEXTS = {"diseased": "CAD-RADS 4A/P2", "normal": "CAD-RADS 0", "no-tree": "CAD-RADS N"}


def write_study(name, folder):
    """The CT is an even grey but for a white spot, one slice thick, at the worst lesion."""
    analysis, hu = analyses.BUILDERS[STUDIES[name]](), np.zeros(GRID.shape)
    for lesion in analysis.lesions[:1]:
        z, y, x = np.rint(GRID.to_index(lesion.position_mm)).astype(int)
        hu[z, y - 1 : y + 2, x - 1 : x + 2] = 1000
    images = list(ct_images(Volume(hu, GRID.affine), 1.5, name))
    if name.endswith("enhanced"):
        images, analysis = enhanced(images), replace(analysis, readings=())
    results = build_results(analysis, images, RunInfo(name))
    write_images([*images, *results.objects], folder)
    return results.pages


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    require("chromium")
    if not DICOMWEB_PLUGIN.exists():
        unavailable("Debian's orthanc-dicomweb is not installed")
    if not (VIEWER / "index.html").exists():
        unavailable("OHIF is not there: make ohif")
    root = tmp_path_factory.mktemp("ohif")
    pages = {name: write_study(name, root / name) for name in STUDIES}
    run_in_own_network("tests.interop.ohif", root)
    return {
        name: SimpleNamespace(
            **json.loads((root / name / "seen.json").read_text()), folder=root / name, pages=pages[name]
        )
        for name in STUDIES
    }


def overlap(one, other):
    return bool((np.maximum(one[:2], other[:2]) < np.minimum(one[2:], other[2:])).all())


def thumbnail(image):
    """Of what is not black, since the viewer pads a page with black."""
    content = image.convert("RGB").crop(image.convert("L").point(lambda grey: grey > 10).getbbox())
    return np.asarray(content.resize((64, 48), Image.Resampling.BOX), float)


@pytest.mark.parametrize(("name", "text"), TEXTS.items())
def test_the_text_report_shows_the_category_and_the_research_notice(seen, name, text):
    assert f"Impression: {text}:" in seen[name].report
    assert wording.RESEARCH_NOTICE in seen[name].report


@pytest.mark.parametrize("name", ["diseased", "diseased-enhanced"])
def test_the_measurements_open_on_the_worst_lesion_with_a_box_around_it(seen, name):
    rows, columns = np.nonzero(np.asarray(Image.open(seen[name].folder / "slice.png").convert("L")) > 200)
    assert len(rows), "the viewer shows another slice"
    ((left, top, right, bottom),) = seen[name].boxes
    assert [(left + right) / 2, (top + bottom) / 2] == pytest.approx(
        [columns.mean(), rows.mean()], abs=(right - left) / 7
    )
    assert seen[name].labels[0]["lines"][0] == "Lumen Diameter Stenosis: 74.00 %"


def test_a_normal_study_opens_on_its_summary_where_no_zero_reads_as_another_number(seen):
    graded, *zeros = seen["normal"].labels[0]["lines"][:4]
    assert graded == "Segments graded: 12.00 {segments}"
    assert zeros[-1].startswith("Segment involvement score")
    assert not set("".join(zeros)) & set("123456789")


def test_an_n_opens_on_its_warning(seen):
    assert seen["no-tree"].labels[0]["lines"][0].startswith("CAD-RADS N, NOT DIAGNOSTIC. Segments unread: 18")


@pytest.mark.parametrize("name", STUDIES)
def test_the_slice_is_drawn_and_its_labels_can_be_read(seen, name):
    image = Image.open(seen[name].folder / "slice.png").convert("L")
    assert image.getpixel((image.width // 2, image.height // 2)) > 40
    places = [label["place"] for label in seen[name].labels]
    assert not any(overlap(*pair) for pair in combinations(places, 2))
    assert all(left >= 0 and right <= image.width for left, _, right, _ in places)


@pytest.mark.parametrize("name", TEXTS)
def test_every_page_is_shown_in_order_and_in_colour(seen, name):
    sent = [thumbnail(page.image) for page in seen[name].pages]
    for index in range(len(sent)):
        shown = thumbnail(Image.open(seen[name].folder / f"page-{index + 1}.png"))
        errors = [np.abs(shown - page).mean() for page in sent]
        assert np.argmin(errors) == index
        assert errors[index] < 3
        assert np.ptp(shown, axis=2).max() > 20
