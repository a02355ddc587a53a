"""A simulated CCTA on disk, with what is true about it."""

import json
from pathlib import Path

from ai_core.simulation.host import Host
from ai_core.simulation.study import simulate
from dicomnode.synthetic.series import ct_images, write_images


def write_simulated_study(out: Path, seed: int, category: int | None = None, host: Host | None = None) -> list[Path]:
    """Write the DICOM images, whose paths are returned, and `truth.json`."""
    scan = simulate(seed, category, host)
    paths = write_images(ct_images(scan.volume, scan.slice_thickness_mm, f"SIM{seed}"), out)
    (out / "truth.json").write_text(json.dumps(scan.truth.as_json()), encoding="utf-8")
    return paths
