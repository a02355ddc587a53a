"""A reader at OHIF, in headless Chromium. Run as a module, inside a network namespace.

Each folder in the given one holds a study as `*.dcm`. What the viewer showed of it is left there.
"""

import json
import shutil
import sys
from base64 import b64decode
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright
from pydicom import dcmread

from tests.interop.ohif_site import serving

_SOFTWARE_RENDERING = ["--use-gl=angle", "--use-angle=swiftshader", "--enable-unsafe-swiftshader"]
_PATIENCE_MS = 120_000  # only keeps a broken test from hanging

_IMAGE_IS_DRAWN = """() => {
    const viewport = cornerstone.getEnabledElements().at(-1)?.viewport;
    return viewport?.viewportStatus === 'rendered' && viewport.csImage?.imageId === viewport.getCurrentImageId();
}"""
_TWO_FRAMES = "() => new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
_DRAWINGS = """layer => {
    const origin = layer.getBoundingClientRect();
    const place = shape => {
        const {left, top, right, bottom} = shape.getBoundingClientRect();
        return [left - origin.left, top - origin.top, right - origin.left, bottom - origin.top];
    };
    return {
        boxes: [...layer.querySelectorAll('polyline')].map(place),
        labels: [...layer.querySelectorAll('text')].map(
            text => ({lines: [...text.children].map(line => line.textContent), place: place(text)})),
    };
}"""


class Reader:
    def __init__(self, page):
        self.page = page
        self.viewport = page.locator("[data-cy=viewport-pane][data-is-active=true]")

    def open_study(self, uid):
        self.page.goto(f"/viewer?StudyInstanceUIDs={uid}")
        self._wait_for_image(1)

    def open_report(self):
        self._open_series("CAD-RADS report")
        self.viewport.get_by_text("Diagnostic Imaging Report").wait_for()
        return self.viewport.inner_text()

    def open_measurements(self):
        """The slice that the viewer goes to, and the boxes and labels on it as (left, top, right, bottom)."""
        self._open_series("CAD-RADS measurements")
        self.page.locator("[data-cy=no-hydrate-btn]").click()
        self.viewport.locator(".svg-layer text").first.wait_for()
        self._wait_for_image()
        return self.viewport.locator(".svg-layer").evaluate(_DRAWINGS)

    def leaf_through_pages(self, count):
        self._open_series("CAD-RADS pages")
        self.viewport.get_by_text("CAD-RADS pages").wait_for()
        for number in range(1, count + 1):
            self._wait_for_image(number)
            yield number
            self.page.keyboard.press("ArrowDown")

    def save_image(self, path):
        """As the viewer drew it, without what lies over it."""
        address = self.viewport.locator("canvas").evaluate("canvas => canvas.toDataURL()")
        path.write_bytes(b64decode(address.partition(",")[2]))

    def _open_series(self, description):
        self.page.locator("[data-cy^=study-browser-thumbnail]", has_text=description).dblclick()

    def _wait_for_image(self, number=""):
        self.viewport.locator("[data-cy=viewport-overlay-bottom-right]", has_text=f"{number}/").wait_for()
        self.page.wait_for_function(_IMAGE_IS_DRAWN)
        self.page.evaluate(_TWO_FRAMES)


@contextmanager
def reading(files, scratch, width, height):
    with serving(files, scratch) as address, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_SOFTWARE_RENDERING)
        page = browser.new_page(base_url=address, viewport={"width": width, "height": height}, service_workers="block")
        page.set_default_timeout(_PATIENCE_MS)
        page.add_init_script("localStorage.setItem('shownTours', JSON.stringify(['basicViewerTour']))")
        try:
            yield Reader(page)
        finally:
            page.screenshot(path=scratch / "last-screen.png")


def _read_study(reader, folder):
    headers = [dcmread(file, stop_before_pixels=True) for file in folder.glob("*.dcm")]
    reader.open_study(headers[0].StudyInstanceUID)
    seen = {"report": reader.open_report(), **reader.open_measurements()}
    reader.save_image(folder / "slice.png")
    reader.page.screenshot(path=folder / "screen.png")
    for number in reader.leaf_through_pages(sum(header.Modality == "OT" for header in headers)):
        reader.save_image(folder / f"page-{number}.png")
    (folder / "seen.json").write_text(json.dumps(seen))


if __name__ == "__main__":
    root = Path(sys.argv[1])
    studies = sorted(root.iterdir())
    with reading(root.glob("*/*.dcm"), root, 1280, 720) as at_the_viewer:
        for study in studies:
            _read_study(at_the_viewer, study)
