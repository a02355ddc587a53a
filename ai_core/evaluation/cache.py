"""Straightened studies on disk. Tracing takes most of the time, and its result does not depend on the graders."""

import json
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import numpy as np

from ai_core.anatomy.labelling import Labelled
from ai_core.findings.segments import Dominance, Segment
from ai_core.findings.tree import CoronaryTree, Span, Vessel
from ai_core.geometry.mpr import MPR_WIDTH, VesselView
from ai_core.geometry.volume import Grid, Volume
from ai_core.grading.inputs import PROBE
from ai_core.grading.straightened import Straightened
from ai_core.models.bundle import Bundle, Network

Notes = dict[str, Any]  # whatever the caller wants kept beside a study, as JSON
NOTHING_TRACED = Straightened(Labelled(CoronaryTree()), Grid((2, 2, 2), np.eye(4)), None, ())


def digest(*parts: object) -> str:
    return sha256(b"\0".join(part if isinstance(part, bytes) else ascii(part).encode() for part in parts)).hexdigest()[
        :24
    ]


def fingerprint(volume: Volume) -> str:
    """The same whatever the order of the axes, so also for DICOM and NIfTI of one scan."""
    histograms = [
        np.bincount((plane.clip(-1024, 3071) + 1024).astype(int).ravel(), minlength=4096) for plane in volume.values
    ]
    return digest(np.sum(histograms, axis=0).tolist())


def _described(study: Straightened) -> dict[str, Any]:
    labelled, tree = study.labelled, study.labelled.tree
    return {
        "points": [tree.root_mm, tree.left_ostium_mm, tree.right_ostium_mm],
        "vessels": [[v.name, v.centerline_mm, [[s.segment, s.start, s.stop] for s in v.spans]] for v in tree.vessels],
        "dominance": tree.dominance,
        "grafts": tree.grafts_mm,
        "labelled": [list(labelled.unfinished), labelled.separate_left_ostia, list(labelled.bridged)],
        "scan": [study.scan.shape, study.scan.affine],
        "lumen_hu": study.lumen_hu,
        "noise_hu": study.noise_hu,
    }


def _loaded(folder: Path) -> tuple[Straightened, Notes]:
    kept, notes = json.loads((folder / "study.json").read_bytes())
    vessels = tuple(
        Vessel(name, np.array(line), tuple(Span(Segment(segment), start, stop) for segment, start, stop in spans))
        for name, line, spans in kept["vessels"]
    )
    root, left, right = (point and np.array(point) for point in kept["points"])
    dominance, grafts = kept["dominance"] and Dominance(kept["dominance"]), tuple(map(np.array, kept["grafts"]))
    tree = CoronaryTree(root, left, right, vessels, dominance, grafts)
    unfinished, separate, bridged = kept["labelled"]
    labelled = Labelled(tree, frozenset(map(Segment, unfinished)), separate, frozenset(map(Segment, bridged)))
    sections = np.asarray(np.load(folder / "views.npy", mmap_mode="r"))
    views = np.split(sections, np.cumsum([len(vessel.centerline_mm) + PROBE for vessel in vessels], dtype=int))[:-1]
    scan = Grid(tuple(kept["scan"][0]), np.array(kept["scan"][1]))
    return Straightened(labelled, scan, kept["lumen_hu"], tuple(map(VesselView, views)), kept["noise_hu"]), notes


class StudyCache:
    """Entries serve only the vessel network and the code that made them. They hold patients' pixels, so are private."""

    def __init__(self, work: Path, bundle: Bundle) -> None:
        package = Path(__file__).parents[1]
        code = sorted(file for part in ("anatomy", "geometry", "simulation") for file in (package / part).glob("*.py"))
        self.folder = work / f"studies-{digest(bundle.graphs[Network.VESSELS], *map(Path.read_bytes, code))}"
        self.folder.mkdir(0o700, parents=True, exist_ok=True)

    def get(self, key: str, make: Callable[[], tuple[Straightened, Notes]]) -> tuple[Straightened, Notes]:
        folder = self.folder / digest(key)
        if not folder.exists():
            study, notes = make()
            partial = Path(mkdtemp(".partial", dir=self.folder))
            sections = [np.empty((0, MPR_WIDTH, MPR_WIDTH)), *(view.sections for view in study.views)]
            np.save(partial / "views.npy", np.concatenate(sections, dtype=np.int16, casting="unsafe"))
            (partial / "study.json").write_text(json.dumps([_described(study), notes], default=lambda x: x.tolist()))
            partial.rename(folder)
        return _loaded(folder)
