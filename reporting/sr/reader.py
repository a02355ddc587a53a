"""The product's own TID 1500 report, read back into the keys of `findings.json`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from ai_core.errors import UnsuitableInput
from ai_core.findings.segments import Segment
from reporting.dicom.identity import is_own_result
from reporting.sr import concepts, quantities


def read_report(dataset: Dataset) -> dict[str, Any]:
    """What the measurement report says. Where `findings.json` has a position in the patient, this has a `box`."""
    if not is_own_result(dataset) or not _is(dataset.get("ConceptNameCodeSequence"), concepts.TITLE):
        raise UnsuitableInput("not_a_report", "The object is not a measurement report of ccta-node.")
    root = _Items.within([dataset])
    said, unboxed = root.below(concepts.QUALITATIVE_EVALUATIONS), root.below(concepts.UNBOXED)
    groups: dict[str, list[_Items]] = {
        kind: [] for kind in ("Lesion", "Stent", "Graft", "Segment", "Calcium", "Summary")
    }
    for item in root.below(codes.DCM.ImagingMeasurements).named(codes.DCM.MeasurementGroup):
        group = _Items.within([item])
        groups[group.texts(codes.DCM.TrackingIdentifier)[0].split()[0]].append(group)
    patient = _Items([item for each in (unboxed, *groups["Summary"], *groups["Calcium"]) for item in each.items])
    untraced = [_Items([item, *item.ContentSequence]) for item in said.named(concepts.SEGMENT_STATUS)]
    calcium, rating = patient.numbers_if_any(quantities.CALCIUM), said.key(concepts.QUALITY, concepts.RATINGS)
    return {
        "cad_rads": _cad_rads(said),
        **patient.numbers({**quantities.PATIENT, **quantities.AORTA}),
        "dominance": said.key(concepts.DOMINANCE, concepts.DOMINANCES),
        "agatston_missing": next(iter(said.texts(concepts.NO_CALCIUM_SCORE)), None),
        "calcium": calcium and calcium | {"arteries": patient.numbers(quantities.ARTERY_CALCIUM)},
        "plaque_mm3": patient.numbers_if_any(quantities.PLAQUE),
        "image_quality": rating and {"rating": rating, **patient.numbers(quantities.QUALITY)},
        "notes": said.texts(codes.DCM.Comment),
        "segments": sorted(map(_segment, groups["Segment"] + untraced), key=lambda segment: segment["number"]),
        "lesions": list(map(_lesion, groups["Lesion"])),
        "stents": list(map(_stent, groups["Stent"])),
        "grafts": [{"box": _box(graft)} for graft in groups["Graft"]],
        "advice": said.texts(codes.DCM.Recommendation),
        "notices": said.texts(concepts.NOT_EVALUATED) + said.texts(concepts.NOTICE),
    }


def _is(sequence: Sequence[Dataset] | None, code: Code) -> bool:
    wanted = code.value, code.scheme_designator
    return any((each.get("CodeValue"), each.get("CodingSchemeDesignator")) == wanted for each in sequence or ())


@dataclass(frozen=True)
class _Items:
    """Content items that describe one thing."""

    items: Sequence[Dataset]

    @classmethod
    def within(cls, parents: Sequence[Dataset]) -> _Items:
        return cls([child for parent in parents for child in parent.get("ContentSequence", ())])

    def named(self, name: Code) -> list[Dataset]:
        return [item for item in self.items if _is(item.get("ConceptNameCodeSequence"), name)]

    def below(self, name: Code) -> _Items:
        return self.within(self.named(name))

    def texts(self, name: Code) -> list[str]:
        return [item.TextValue for item in self.named(name)]

    def has(self, name: Code, value: Code) -> bool:
        return any(_is(item.ConceptCodeSequence, value) for item in self.named(name))

    def keys[Key](self, name: Code, values: Mapping[Key, Code]) -> list[Key]:
        return [key for key, value in values.items() if self.has(name, value)]

    def key[Key](self, name: Code, values: Mapping[Key, Code]) -> Key | None:
        return next(iter(self.keys(name, values)), None)

    def numbers(self, table: quantities.Table) -> dict[str, Any]:
        return {key: self._number(quantity) for key, quantity in table.items()}

    def numbers_if_any(self, table: quantities.Table) -> dict[str, Any] | None:
        numbers = self.numbers(table)
        return numbers if set(numbers.values()) != {None} else None

    def _number(self, quantity: quantities.Quantity) -> float | None:
        for item in self.named(quantity.name):
            details, site = self.within([item]), quantity.site
            if details.has(concepts.FINDING_SITE, site) if site else not details.named(concepts.FINDING_SITE):
                value = float(item.MeasuredValueSequence[0].NumericValue)
                return value if quantity.decimals else round(value)
        return None


def _cad_rads(said: _Items) -> dict[str, Any]:
    severe = said.key(concepts.STENOSIS_MODIFIER, concepts.STENOSIS_MODIFIERS)
    return {
        "category": severe or said.key(concepts.ASSESSMENT, concepts.CATEGORIES),
        "text": said.texts(concepts.CAD_RADS_TEXT)[0],
        "plaque_grade": said.key(concepts.PLAQUE_GRADE, concepts.PLAQUE_GRADES),
        "modifiers": said.keys(concepts.MODIFIER, concepts.MODIFIERS),
    }


def _segment_numbers(group: _Items) -> list[int]:
    return list(map(int, group.texts(concepts.SEGMENT_NUMBER)))


def _segment(group: _Items) -> dict[str, Any]:
    (number,) = _segment_numbers(group)
    return {
        "number": number,
        "name": Segment(number).label,
        "status": group.key(concepts.SEGMENT_STATUS, concepts.STATUSES),
        **group.numbers(quantities.SEGMENT),
        "reason": " ".join(group.texts(codes.DCM.Comment)),
        "plaque_mm3": group.numbers_if_any(quantities.PLAQUE),
        "box": _box(group),
    }


def _lesion(group: _Items) -> dict[str, Any]:
    return {
        "segment": _segment_numbers(group)[0],
        **group.numbers(quantities.LESION),
        "plaque": group.key(concepts.MORPHOLOGY, concepts.PLAQUES),
        "features": group.keys(concepts.FEATURE, concepts.FEATURES),
        "high_risk": group.has(concepts.MORPHOLOGY, concepts.HIGH_RISK),
        "in_stent": group.below(concepts.FINDING_SITE).has(concepts.SITE_MODIFIER, concepts.STENTED),
        "box": _box(group),
    }


def _stent(group: _Items) -> dict[str, Any]:
    return {
        "segments": _segment_numbers(group),
        **group.numbers(quantities.STENT),
        "readable": group.key(concepts.STENT_LUMEN, concepts.STENT_LUMENS),
        "box": _box(group),
    }


def _box(group: _Items) -> dict[str, Any] | None:
    """The image, and the box's centre in pixels from the image's corner."""
    if not (regions := group.named(codes.DCM.ImageRegion)):
        return None
    image = regions[0].ContentSequence[0].ReferencedSOPSequence[0]
    column, row = np.reshape(regions[0].GraphicData, (-1, 2))[:4].mean(axis=0).round(2).tolist()
    frame = int(image.ReferencedFrameNumber) if "ReferencedFrameNumber" in image else None
    return {"sop_instance_uid": str(image.ReferencedSOPInstanceUID), "frame": frame, "column": column, "row": row}
