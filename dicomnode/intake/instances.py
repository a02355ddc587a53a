"""Finding DICOM files and reading their headers, without their pixels."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, cast

from pydicom import Dataset
from pydicom.uid import UID, MediaStorageDirectoryStorage

from ai_core.errors import UnsuitableInput
from dicomnode.intake.attributes import text, value_of
from dicomnode.intake.limits import CT_CLASSES
from dicomnode.intake.parsing import parse_header
from reporting import is_own_result

_IDENTIFIERS = ("SOPClassUID", "SOPInstanceUID", "StudyInstanceUID", "SeriesInstanceUID")
_MAX_UID_LENGTH = 64
PATIENT_KEYWORDS = ("PatientID", "IssuerOfPatientID", "PatientName", "PatientBirthDate", "PatientSex")
NOT_CT = "Not a CT image series."


@dataclass(frozen=True, eq=False)
class Instance:
    path: Path
    header: Dataset
    header_end: int  # as `parse_header` gives it

    @property
    def syntax(self) -> UID:
        return cast(UID, value_of(self.header.file_meta, "TransferSyntaxUID"))


@dataclass(frozen=True)
class Study:
    instances: tuple[Instance, ...]
    ignored: Counter[str]  # how many files were left out, by reason
    namesakes: tuple[Dataset, ...] = ()  # further copies of an instance, with other patient data


def find_files(path: Path) -> list[Path]:
    """Every regular file at or below `path`, whatever its name. A DICOMDIR stands for its folder."""
    if path.is_file() and path.name.upper() != "DICOMDIR":
        return [path]
    return sorted(found for found in (path.parent if path.is_file() else path).rglob("*") if found.is_file())


def read_study(paths: Iterable[Path]) -> Study:
    """The headers of the DICOM files among `paths`, each instance once, without the product's own results."""
    instances: dict[str, Instance] = {}
    namesakes = []
    ignored: Counter[str] = Counter()
    for path in paths:
        try:
            with path.open("rb") as file:
                header, header_end = _read(file)
        except UnsuitableInput as error:
            ignored[error.message] += 1
            continue
        if is_own_result(header):
            ignored["The file is a result of ccta-node."] += 1
            continue
        first = instances.setdefault(text(header, "SOPInstanceUID"), Instance(path, header, header_end)).header
        if first is not header and patient_identity(first) != patient_identity(header):
            namesakes.append(header)
    return Study(tuple(instances.values()), ignored, tuple(namesakes))


def read_header(file: BinaryIO) -> Dataset:
    """The header of a DICOM file that has its four identifiers and is within the size limits."""
    return _read(file)[0]


def _read(file: BinaryIO) -> tuple[Dataset, int]:
    try:
        header, header_end = parse_header(file)
        identifiers = {keyword: text(header, keyword) for keyword in _IDENTIFIERS}
        is_own_result(header)
    except Exception as error:  # pydicom parses lazily, and damaged bytes raise errors of many types
        if isinstance(error, UnsuitableInput) or is_passing(error):
            raise
        raise UnsuitableInput("not_dicom", "The file is not DICOM, or is damaged.") from error
    if text(header.file_meta, "MediaStorageSOPClassUID") == MediaStorageDirectoryStorage:
        raise UnsuitableInput("not_ct", "The file is a DICOMDIR.")
    for keyword, value in identifiers.items():
        if not value:
            raise missing_attribute(keyword)
        if len(value) > _MAX_UID_LENGTH or not value.isprintable() or not isinstance(value_of(header, keyword), str):
            raise invalid_attribute(keyword)
    return header, header_end


def is_passing(error: Exception) -> bool:
    """Whether the machine is to blame, and not the file. pydicom also raises OSError, but without a number."""
    return isinstance(error, MemoryError) or (isinstance(error, OSError) and bool(error.errno))


def missing_attribute(keyword: str) -> UnsuitableInput:
    return UnsuitableInput("missing_attribute", f"{keyword} is missing.")


def invalid_attribute(keyword: str) -> UnsuitableInput:
    return UnsuitableInput("invalid_attribute", f"{keyword} has an invalid value.")


def is_ct(header: Dataset) -> bool:
    return text(header, "SOPClassUID") in CT_CLASSES


def series_number(header: Dataset) -> int | None:
    written = text(header, "SeriesNumber")
    return int(written) if re.fullmatch(r"[+-]?[0-9]{1,9}", written) else None


def patient_identity(header: Dataset) -> tuple[str, ...]:
    """Who the instance is about. Empty trailing name components and letter case make no difference."""
    return tuple(text(header, keyword).rstrip("^= ").casefold() for keyword in PATIENT_KEYWORDS)
