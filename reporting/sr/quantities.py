"""The numbers of the TID 1500 report, by their keys in `findings.json`. The writer and the reader share the tables."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import highdicom as hd
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from reporting.sr.concepts import ARTERIES, private

_PERCENT, _MM, _MM2, _MM3 = (Code(unit, "UCUM", unit) for unit in ("%", "mm", "mm2", "mm3"))
_HU = codes.UCUM.HounsfieldUnit
# Never the plain unit "1": OHIF prints nothing for a zero and then the unit's code, so a score of 0 would read as 1.
_SCORE, _SEGMENTS, _RATIO = (Code(f"{{{unit}}}", "UCUM", unit) for unit in ("score", "segments", "ratio"))
_MINIMUM = Code("255605001", "SCT", "Minimum")


@dataclass(frozen=True)
class Quantity:
    name: Code
    unit: Code
    decimals: int = 0
    derivation: Code | None = None
    method: Code | None = None
    site: Code | None = None  # where it is not that of the group

    def item(self, value: float) -> hd.sr.Measurement:
        rounded = round(float(value), self.decimals) if self.decimals else round(float(value))
        sites = [hd.sr.FindingSite(self.site)] if self.site else None
        return hd.sr.Measurement(
            self.name, rounded, self.unit, derivation=self.derivation, method=self.method, finding_sites=sites
        )


type Table = Mapping[str, Quantity]

_STENOSIS = Quantity(codes.SCT.LumenDiameterStenosis, _PERCENT)
_AGATSTON = Quantity(codes.SCT.CoronaryArteryCalciumScore, _SCORE, method=codes.DCM.AgatstonScoringMethod)

LESION: Table = {
    "stenosis_percent": _STENOSIS,
    "length_mm": Quantity(Code("408716009", "SCT", "Stenotic Lesion Length"), _MM, 1),
    "minimal_diameter_mm": Quantity(codes.SCT.VesselLumenDiameter, _MM, 2, _MINIMUM),
    "minimal_area_mm2": Quantity(codes.SCT.VesselLumenCrossSectionalArea, _MM2, 2, _MINIMUM),
    "reference_diameter_mm": Quantity(private("REFDIAMETER", "Reference diameter"), _MM, 2),
    "obstruction_probability": Quantity(private("POBSTRUCTION", "Probability of 50% stenosis or more"), _RATIO, 2),
    "remodelling_index": Quantity(codes.DCM.RemodelingIndex, _RATIO, 2),
}
SEGMENT: Table = {"stenosis_percent": _STENOSIS}
STENT: Table = {
    "length_mm": Quantity(codes.SCT.StentLength, _MM, 1),
    "diameter_mm": Quantity(codes.SCT.StentDiameter, _MM, 1),
}
PLAQUE: Table = {
    "total": Quantity(codes.DCM.TotalPlaqueVolume, _MM3),
    "non_calcified": Quantity(private("VNONCALCIFIED", "Non-calcified plaque volume"), _MM3),
    "low_attenuation": Quantity(private("VLOWATTENUATION", "Low-attenuation plaque volume"), _MM3),
    "calcified": Quantity(private("VCALCIFIED", "Calcified plaque volume"), _MM3),
}
PATIENT: Table = {
    "agatston": _AGATSTON,
    "segment_involvement_score": Quantity(private("SIS", "Segment involvement score"), _SEGMENTS),
    "multi_task_score": Quantity(private("DIRECTSCORE", "Multi-task network score, 0 to 5"), _SCORE, 1),
}
CALCIUM: Table = {"volume_mm3": Quantity(codes.DCM.CalciumVolume, _MM3)}
ARTERY_CALCIUM: Table = {artery: replace(_AGATSTON, site=site) for artery, site in ARTERIES.items()}
AORTA: Table = {"aorta_hu": Quantity(codes.DCM.MeanAttenuationCoefficient, _HU, site=codes.SCT.AorticRoot)}
QUALITY: Table = {
    "noise_hu": Quantity(codes.DCM.StandardDeviationOfAttenuationCoefficient, _HU, site=codes.SCT.AorticRoot),
    "signal_to_noise": Quantity(codes.DCM.SignalToNoiseRatio, _RATIO, 1),
    "unreadable_share": Quantity(private("UNREADABLE", "Unreadable share of the main segments' length"), _RATIO, 2),
}

# These have no key in findings.json. They are for viewers that show a group's numbers and nothing else.
UNGRADED_LENGTH = Quantity(private("LUNGRADED", "NOT GRADED, over a length of"), _MM)
WORST_STENOSIS = Quantity(private("WORSTSTENOSIS", "Worst stenosis in a graded segment"), _PERCENT)
SEGMENTS_GRADED = Quantity(private("NGRADED", "Segments graded"), _SEGMENTS)
SEGMENTS_UNREAD = Quantity(private("NUNREAD", "Segments non-diagnostic or not found"), _SEGMENTS)
SEGMENTS_UNREAD_UNDER_N = Quantity(private("NUNREAD", "CAD-RADS N, NOT DIAGNOSTIC. Segments unread"), _SEGMENTS)


def measurements(table: Table, values: Mapping[str, Any] | None) -> list[hd.sr.Measurement]:
    """Those that have a value."""
    return [quantity.item(values[key]) for key, quantity in table.items() if values and values[key] is not None]
