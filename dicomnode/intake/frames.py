"""One image plane, described in the same way for classic and Enhanced CT."""

import math
import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile
from typing import Any

import numpy as np
from pydicom import Dataset
from pydicom.uid import UID

from ai_core.errors import UnsuitableInput
from ai_core.geometry.arrays import Array, Point
from dicomnode.intake.attributes import text, value_of
from dicomnode.intake.instances import NOT_CT, Instance, invalid_attribute, is_ct, missing_attribute
from dicomnode.intake.limits import DECODERS, MAX_FRAMES, MAX_MATRIX
from dicomnode.intake.phases import phase_delay_ms, vendor_phase_percent

_PROJECTIONS = frozenset({"MIP", "MINIP", "MIN_IP", "MAX_IP", "MAXIMUM", "MINIMUM", "VRT", "CPR", "CURVED"})
_HOUNSFIELD_TYPES = ("", "HU", "US")  # US is "unspecified", which scanners write on ordinary images too
_NO_GROUPS = Dataset()
_Phase = tuple[float | None, float | None]  # in percent, or else in milliseconds


@dataclass(frozen=True, eq=False)
class Frame:
    instance: Instance
    index: int  # within the instance, from 0
    shape: tuple[int, int]  # rows, columns
    position_mm: Point
    steps_mm: Array  # (2, 3): from one row to the next, and from one column to the next
    thickness_mm: float | None
    slope: float
    intercept: float
    padding: tuple[int, ...]  # the stored value, and the other end of its range
    phase_percent: float | None
    delay_ms: float | None  # where no percentage is given
    kvp: float | None
    repeat_keys: tuple[Any, ...]  # what may tell frames at one position apart, most telling first


def read_frames(instance: Instance) -> list[Frame]:
    """The frames of a CT instance. Raises UnsuitableInput for anything that is not a plane of Hounsfield units."""
    header = instance.header
    _check_kind(header)
    try:
        shape = int(_number(header, "Rows")), int(_number(header, "Columns"))
        count = int(value_of(header, "NumberOfFrames") or 1)
        if max(shape) > MAX_MATRIX or count > MAX_FRAMES:
            limits = f"{MAX_MATRIX} x {MAX_MATRIX} pixels or {MAX_FRAMES} frames"
            raise UnsuitableInput("too_large", f"An instance has more than {limits}.")
        if min(shape) < 2 or shape != (value_of(header, "Rows"), value_of(header, "Columns")):
            raise invalid_attribute("Rows or Columns")
        _check_bits(instance)
        _lift_converted_attributes(header)
        per_frame = value_of(header, "PerFrameFunctionalGroupsSequence") or [_NO_GROUPS]
        if len(per_frame) != count:
            raise invalid_attribute("NumberOfFrames")
        phase = _vendor_phase(header)
        return [_frame(instance, index, groups, shape, phase) for index, groups in enumerate(per_frame)]
    except UnsuitableInput:
        raise
    except Exception as error:  # pydicom parses lazily, and damaged bytes raise errors of many types
        raise UnsuitableInput("not_dicom", "An image header is damaged.") from error


def image_type(header: Dataset) -> list[str]:
    return text(header, "ImageType").upper().split("\\")


def _check_kind(header: Dataset) -> None:
    if not is_ct(header):
        raise UnsuitableInput("not_ct", NOT_CT)
    kinds = image_type(header)
    if "LOCALIZER" in kinds:
        raise UnsuitableInput("localizer", "A scout image.")
    if _PROJECTIONS.intersection(kinds) or not text(header, "PhotometricInterpretation").startswith("MONOCHROME"):
        raise UnsuitableInput("rendering", "A projection or rendered picture, not slices.")
    syntax = text(header.file_meta, "TransferSyntaxUID")
    if syntax not in DECODERS:
        name = UID(syntax).keyword or "an unknown transfer syntax"
        raise UnsuitableInput("unsupported_syntax", f"Pixels in {name} cannot be decoded.")


def _check_bits(instance: Instance) -> None:
    """The decoders size their buffers by these."""
    header = instance.header
    allocated = _number(header, "BitsAllocated")
    if allocated == 8:
        raise UnsuitableInput("rendering", "A picture of 8 bits, not slices.")
    allowed = {
        "SamplesPerPixel": (1,),
        "BitsAllocated": (16,) if instance.syntax.is_encapsulated else (16, 32),
        "BitsStored": range(9, min(int(allocated), 32) + 1),
        "PixelRepresentation": (0, 1),
    }
    for keyword, values in allowed.items():
        if _number(header, keyword) not in values:
            raise invalid_attribute(keyword)


def _lift_converted_attributes(header: Dataset) -> None:
    """Put back at the top what conversion to Legacy Converted Enhanced CT moved away, such as the contrast agent."""
    for groups in value_of(header, "SharedFunctionalGroupsSequence") or ():
        for converted in value_of(groups, "UnassignedSharedConvertedAttributesSequence") or ():
            header.update({tag: element for tag, element in converted.items() if tag not in header})


def _vendor_phase(header: Dataset) -> _Phase:
    percent = vendor_phase_percent(header)
    return percent, phase_delay_ms(header) if percent is None else None


def _frame(instance: Instance, index: int, groups: Dataset, shape: tuple[int, int], phase: _Phase) -> Frame:
    header = instance.header
    if converted := value_of(groups, "UnassignedPerFrameConvertedAttributesSequence"):
        header = Dataset(dict(header.items()) | dict(converted[0].items()))  # as the classic image had them
        phase = _vendor_phase(header)
    shared = value_of(header, "SharedFunctionalGroupsSequence") or [_NO_GROUPS]

    def group(sequence: str) -> Dataset:
        """Where the attributes of a functional group are: with the frame, shared, or at the top as in classic CT."""
        items = value_of(groups, sequence) or value_of(shared[0], sequence)
        return items[0] if items else header

    measures, rescale = group("PixelMeasuresSequence"), group("PixelValueTransformationSequence")
    cardiac, content = group("CardiacSynchronizationSequence"), group("FrameContentSequence")
    if text(rescale, "RescaleType").upper() not in _HOUNSFIELD_TYPES:
        raise UnsuitableInput("not_hounsfield", "RescaleType says that the pixels are not Hounsfield units.")
    slope = _number(rescale, "RescaleSlope")
    if not 1e-4 <= abs(slope) <= 1e4:
        raise invalid_attribute("RescaleSlope")
    percent, delay_ms = phase
    if text(cardiac, "NominalPercentageOfCardiacPhase"):
        percent, delay_ms = _number(cardiac, "NominalPercentageOfCardiacPhase"), None
    elif percent is None and cardiac is not header:
        delay_ms = phase_delay_ms(cardiac) or delay_ms
    position_mm = _numbers(group("PlanePositionSequence"), "ImagePositionPatient", 3)
    if max(map(abs, position_mm)) > 1e5:
        raise invalid_attribute("ImagePositionPatient")
    orientation = _numbers(group("PlaneOrientationSequence"), "ImageOrientationPatient", 6)
    return Frame(
        instance=instance,
        index=index,
        shape=shape,
        position_mm=np.array(position_mm),
        steps_mm=_steps_mm(orientation, _numbers(measures, "PixelSpacing", 2)),
        thickness_mm=_number(measures, "SliceThickness") if text(measures, "SliceThickness") else None,
        slope=slope,
        intercept=_number(rescale, "RescaleIntercept"),
        padding=_padding(header),
        phase_percent=percent,
        delay_ms=delay_ms,
        kvp=_kvp(group("CTXRayDetailsSequence")),
        repeat_keys=(
            percent,
            text(cardiac, "NominalCardiacTriggerDelayTime") or text(header, "TriggerTime") or delay_ms,
            text(content, "TemporalPositionIndex") or text(header, "TemporalPositionIdentifier"),
            text(content, "FrameAcquisitionNumber") or text(header, "AcquisitionNumber"),
            text(content, "FrameAcquisitionDateTime") or text(header, "AcquisitionTime"),
            text(content, "StackID"),
        ),
    )


def _padding(header: Dataset) -> tuple[int, ...]:
    written = (text(header, keyword) for keyword in ("PixelPaddingValue", "PixelPaddingRangeLimit"))
    return tuple(map(int, takewhile(re.compile(r"-?[0-9]{1,10}").fullmatch, written)))


def _kvp(source: Dataset) -> float | None:
    """Only the calcium score needs it, so a bad value costs no slice."""
    try:
        return _number(source, "KVP")
    except UnsuitableInput:
        return None


@lru_cache(maxsize=16)
def _steps_mm(orientation: tuple[float, ...], spacing_mm: tuple[float, ...]) -> Array:
    directions = np.reshape(orientation, (2, 3))[::-1]
    if np.abs(directions @ directions.T - np.eye(2)).max() > 0.01:
        raise invalid_attribute("ImageOrientationPatient")
    if min(spacing_mm) < 0.01 or max(spacing_mm) > 10:
        raise invalid_attribute("PixelSpacing")
    return directions * np.array(spacing_mm)[:, None]


def _number(source: Dataset, keyword: str) -> float:
    return _numbers(source, keyword, 1)[0]


def _numbers(source: Dataset, keyword: str, count: int) -> tuple[float, ...]:
    written = text(source, keyword)
    if not written:
        raise missing_attribute(keyword)
    try:
        values = tuple(map(float, written.split("\\")))
    except ValueError:
        raise invalid_attribute(keyword) from None
    if len(values) != count or not all(map(math.isfinite, values)):
        raise invalid_attribute(keyword)
    return values
