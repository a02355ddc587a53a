"""Keeps the first study from waiting for numba."""

import numpy as np

from ai_core.anatomy.evidence import Evidence
from ai_core.anatomy.graph import VesselGraph
from ai_core.geometry.mpr import VesselView
from ai_core.geometry.volume import Volume


def load_kernels() -> None:
    """Those that every study needs: from numba's cache, or else by compiling them."""
    scan, line = Volume(np.zeros((4, 4, 4), np.int16), np.eye(4)), np.outer(np.arange(4.0), np.ones(3))
    for volume in (scan, scan.resample(scan.grid)):
        volume.sample(line)
    VesselView.cut(scan, line).longitudinal(0)
    VesselGraph.of(Evidence.of(np.full((3, 4, 4, 4), 2**14, np.int16), scan.affine)).paths([0], 0.0, 1)
