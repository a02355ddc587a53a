"""Finding DICOM files and reading their headers, without their pixels."""

import os
import re
import zlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from pydicom import Dataset, dcmread
from pydicom.filereader import read_dataset, read_preamble
from pydicom.multival import MultiValue
from pydicom.uid import DeflatedExplicitVRLittleEndian

from ai_core.errors import UnsuitableInput
from dicomnode.intake.limits import CT_CLASSES, MAX_INFLATED_BYTES, MAX_INSTANCE_BYTES
from reporting import is_own_result

_IDENTIFIERS = ("SOPClassUID", "SOPInstanceUID", "StudyInstanceUID", "SeriesInstanceUID")
_MAX_UID_LENGTH = 64
_PATIENT = ("PatientID", "IssuerOfPatientID", "PatientName", "PatientBirthDate", "PatientSex")
NOT_CT = "Not a CT image series."


@dataclass(frozen=True, eq=False)
class Instance:
    path: Path
    header: Dataset


@dataclass(frozen=True)
class Study:
    instances: tuple[Instance, ...]
    ignored: Counter[str]  # how many files were left out, by reason


def find_files(path: Path) -> list[Path]:
    """Every regular file at or below `path`, whatever its name."""
    return [path] if path.is_file() else sorted(found for found in path.rglob("*") if found.is_file())


def read_study(paths: Iterable[Path]) -> Study:
    """The headers of the DICOM files among `paths`, each instance once, without the product's own results."""
    instances: dict[str, Instance] = {}
    ignored: Counter[str] = Counter()
    for path in paths:
        try:
            with path.open("rb") as file:
                header = read_header(file)
        except UnsuitableInput as error:
            ignored[error.message] += 1
            continue
        if is_own_result(header):
            ignored["The file is a result of ccta-node."] += 1
        else:
            instances.setdefault(text(header, "SOPInstanceUID"), Instance(path, header))
    return Study(tuple(instances.values()), ignored)


def read_header(file: BinaryIO) -> Dataset:
    """The header of a DICOM file that has its four identifiers and is within the size limits."""
    if file.seek(0, os.SEEK_END) > MAX_INSTANCE_BYTES:
        raise UnsuitableInput("too_large", f"The file is larger than {MAX_INSTANCE_BYTES // 2**20} MiB.")
    try:
        _check_inflated_size(file)
        file.seek(0)
        parsed = dcmread(file, stop_before_pixels=True)
        header = Dataset(parsed)  # a FileDataset would keep the whole inflated file in memory
        header.file_meta = parsed.file_meta
        implicit_vr, little_endian = parsed.original_encoding
        header.set_original_encoding(implicit_vr, little_endian, parsed.original_character_set)
        identifiers = {keyword: text(header, keyword) for keyword in _IDENTIFIERS}
        is_own_result(header)
    except UnsuitableInput:
        raise
    except Exception as error:  # pydicom parses lazily, and damaged bytes raise errors of many types
        raise UnsuitableInput("not_dicom", "The file is not DICOM, or is damaged.") from error
    for keyword, value in identifiers.items():
        if not value:
            raise missing_attribute(keyword)
        if len(value) > _MAX_UID_LENGTH or not value.isprintable():
            raise invalid_attribute(keyword)
    return header


def missing_attribute(keyword: str) -> UnsuitableInput:
    return UnsuitableInput("missing_attribute", f"{keyword} is missing.")


def invalid_attribute(keyword: str) -> UnsuitableInput:
    return UnsuitableInput("invalid_attribute", f"{keyword} has an invalid value.")


def is_ct(header: Dataset) -> bool:
    return text(header, "SOPClassUID") in CT_CLASSES


def text(header: Dataset, keyword: str) -> str:
    """An attribute as text, with a backslash between values; empty when it is absent or cannot be parsed."""
    try:
        value = header.get(keyword)
    except Exception:  # a damaged element, as in read_header
        return ""
    values = value if isinstance(value, MultiValue) else [value]
    return "\\".join(str(item) for item in values if item is not None).replace("\0", "").strip()


def series_number(header: Dataset) -> int | None:
    written = text(header, "SeriesNumber")
    return int(written) if re.fullmatch(r"[+-]?[0-9]{1,9}", written) else None


def patient_identity(header: Dataset) -> tuple[str, ...]:
    """Who the instance is about. Empty trailing name components and letter case make no difference."""
    return tuple(text(header, keyword).rstrip("^= ").casefold() for keyword in _PATIENT)


def _check_inflated_size(file: BinaryIO) -> None:
    """pydicom inflates a deflated file in one piece, so measure it first."""
    file.seek(0)
    read_preamble(file, force=False)
    meta = read_dataset(file, False, True, stop_when=lambda tag, vr, length: tag.group != 2)
    if meta.get("TransferSyntaxUID") != DeflatedExplicitVRLittleEndian:
        return
    inflater, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
    while block := file.read(2**14):
        size += len(inflater.decompress(block))
        if size > MAX_INFLATED_BYTES:
            raise UnsuitableInput("too_large", f"The file inflates to more than {MAX_INFLATED_BYTES // 2**20} MiB.")
