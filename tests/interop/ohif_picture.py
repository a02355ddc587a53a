"""Makes docs/ohif.png: a simulated study, analysed by the node, with its finding and its report open in OHIF."""

import subprocess
import sys
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from pydicom import dcmread

from tests.interop.ohif import reading
from tests.interop.orthanc import run_in_own_network
from tests.support.serving import COMMAND, REPOSITORY

_SEED, _CATEGORY = "20008", "4"
_SIDE_BY_SIDE = "() => commandsManager.runCommand('setViewportGridLayout', {numRows: 1, numCols: 2})"


def remake():
    with TemporaryDirectory() as scratch:
        study, results = Path(scratch, "study"), Path(scratch, "results")
        subprocess.run([COMMAND, "simulate", "--seed", _SEED, "--category", _CATEGORY, "--out", study], check=True)
        subprocess.run([COMMAND, "analyze", study, "--out", results], check=True)
        run_in_own_network(__spec__.name, scratch)


def _screenshot(folder):
    files = list(folder.glob("*/*.dcm"))
    with reading(files, folder, 1900, 900) as reader:
        reader.open_study(dcmread(files[0]).StudyInstanceUID)
        reader.page.evaluate(_SIDE_BY_SIDE)
        panes = reader.page.locator("[data-cy=viewport-pane]")
        panes.nth(1).click()
        reader.open_report()
        reader.viewport.get_by_text("Impressions").evaluate("heading => heading.scrollIntoView()")
        panes.nth(0).click()
        reader.open_measurements()
        if (cine_player := reader.viewport.locator("[data-cy=cine-player-close]")).count():
            cine_player.click()
        return Image.open(BytesIO(reader.page.screenshot()))


if __name__ == "__main__":
    picture = _screenshot(Path(sys.argv[1])).convert("RGB")
    picture.quantize(96, Image.Quantize.MAXCOVERAGE, kmeans=1, dither=Image.Dither.NONE).save(
        REPOSITORY / "docs" / "ohif.png", optimize=True
    )
