"""A simulated CCTA on disk, with what is true about it."""

import json
from pathlib import Path

from ai_core.simulation.host import Host
from ai_core.simulation.study import simulate
from ai_core.simulation.unenhanced import simulate_unenhanced
from dicomnode.synthetic.series import calcium_images, ct_images, write_images


def write_simulated_study(
    out: Path,
    seed: int,
    category: int | None = None,
    host: Host | None = None,
    *,
    calcium_scan: bool = False,
    stent: bool = False,
    graft: bool = False,
) -> list[Path]:
    """Write the DICOM images, whose paths are returned, and `truth.json`."""
    scan = simulate(seed, category, host, stent=stent, graft=graft)
    images, truth = list(ct_images(scan.volume, scan.slice_thickness_mm, f"SIM{seed}")), scan.truth.as_json()
    if calcium_scan:
        unenhanced = simulate_unenhanced(scan.truth)
        images += calcium_images(unenhanced.volume, unenhanced.slice_thickness_mm, images[0])
        truth["agatston"] = round(unenhanced.agatston, 1)
    paths = write_images(images, out)
    (out / "truth.json").write_text(json.dumps(truth), encoding="utf-8")
    return paths
