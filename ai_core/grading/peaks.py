"""The peaks of a profile, as `scipy.signal.find_peaks` gives them. Importing that takes half a second."""

import numpy as np

from ai_core.geometry.arrays import Profile


def _drop(onward: Profile) -> float:
    """How far a profile falls from its first value before it rises above it."""
    higher = np.append(onward > onward[0], True).argmax()
    return float(onward[0] - onward[:higher].min())


def peaks_of(heights: Profile, distance: int, prominence: float) -> list[int]:
    """Those that stand out by `prominence` and have no higher one nearer than `distance`. A plateau's is its middle."""
    changes = np.flatnonzero(np.diff(heights))
    rises = heights[changes + 1] > heights[changes]
    tops = ((changes[:-1] + 1 + changes[1:]) // 2)[rises[:-1] & ~rises[1:]]
    apart: list[int] = []
    for top in tops[np.argsort(heights[tops])[::-1]].tolist():
        if all(abs(top - other) >= distance for other in apart):
            apart.append(top)
    return [top for top in sorted(apart) if min(_drop(heights[top:]), _drop(heights[top::-1])) >= prominence]
