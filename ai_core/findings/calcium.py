"""The coronary calcium score, from an unenhanced scan."""

from dataclasses import dataclass

from ai_core.geometry.arrays import Array, Point
from ai_core.geometry.volume import Volume

ARTERIES = ("LM", "LAD", "LCx", "RCA")
LEFT_OUT = len(ARTERIES) + 1
CALCIUM_HU = 130


@dataclass(frozen=True, eq=False)
class Deposit:
    artery: str  # one of ARTERIES
    position_mm: Point  # its densest voxel, in the unenhanced scan
    agatston: float
    volume_mm3: float


@dataclass(frozen=True, eq=False)
class CalciumScore:
    deposits: tuple[Deposit, ...]  # highest score first
    scan: Volume  # the slices that were scored, cut down to the heart; axial, with indices along z, y and x
    labels: Array  # for each voxel of `scan`: 0, an artery's place in ARTERIES from 1, or LEFT_OUT for other calcium

    def of(self, artery: str) -> int:
        """Whole points, and at least one for any calcium."""
        score = sum(deposit.agatston for deposit in self.deposits if deposit.artery == artery)
        return max(round(score), 1) if score else 0

    @property
    def agatston(self) -> int:
        return sum(map(self.of, ARTERIES))

    @property
    def volume_mm3(self) -> float:
        return sum(deposit.volume_mm3 for deposit in self.deposits)
