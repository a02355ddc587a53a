"""Array aliases that say what the axes mean."""

from typing import Any

from numpy.typing import NDArray

type Array = NDArray[Any]
type Point = Array  # (3,), LPS mm
type Points = Array  # (n, 3), LPS mm
type Profile = Array  # (n,), one value per centerline point
