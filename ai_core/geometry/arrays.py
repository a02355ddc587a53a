"""Array aliases that say what the axes mean."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Point: TypeAlias = Array  # (3,), LPS mm
Points: TypeAlias = Array  # (n, 3), LPS mm
Profile: TypeAlias = Array  # (n,), one value per centerline point
