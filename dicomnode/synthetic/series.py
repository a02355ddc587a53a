"""A Volume as the CT images that a scanner would send."""

from collections.abc import Iterable, Iterator
from hashlib import sha256
from pathlib import Path

import numpy as np
from pydicom import Dataset, FileMetaDataset
from pydicom.uid import UID, CTImageStorage, ExplicitVRLittleEndian, generate_uid
from pydicom.valuerep import format_number_as_ds

from ai_core.geometry.volume import AIR_HU, Volume

_DATE, _TIME = "20240101", "120000"  # fixed, so that a seed always gives the same bytes


def ct_images(volume: Volume, slice_thickness_mm: float, name: str) -> Iterator[Dataset]:
    """One classic CT image per slice, of a patient who is plainly not real. The UIDs follow from name and pixels."""
    identity = sha256(np.ascontiguousarray(volume.values).data).hexdigest()

    def uid(purpose: str) -> UID:
        return generate_uid(entropy_srcs=[name, identity, purpose])

    spacing_mm = volume.grid.spacing_mm
    row_direction, column_direction = (volume.affine[:3, axis] / spacing_mm[axis] for axis in (2, 1))
    for index, values in enumerate(volume.values):
        image = _study_header(name)
        image.StudyInstanceUID, image.SeriesInstanceUID = uid("study"), uid("series")
        image.FrameOfReferenceUID = uid("frame of reference")
        image.SOPInstanceUID, image.InstanceNumber = uid(f"image {index}"), index + 1
        image.ImagePositionPatient = _decimals(volume.grid.to_lps(np.array([index, 0, 0])))
        image.ImageOrientationPatient = _decimals([*row_direction, *column_direction])
        image.PixelSpacing = _decimals(spacing_mm[1:])
        image.SliceThickness = _decimals([slice_thickness_mm])[0]
        image.RescaleSlope, image.RescaleIntercept = 1, int(AIR_HU)
        stored = np.rint(np.maximum(values, AIR_HU) - AIR_HU).astype(np.uint16)
        image.set_pixel_data(stored, "MONOCHROME2", 16, generate_instance_uid=False)
        yield image


def calcium_images(volume: Volume, slice_thickness_mm: float, ccta: Dataset) -> Iterator[Dataset]:
    """An unenhanced series for the study of that image."""
    for image in ct_images(volume, slice_thickness_mm, ccta.PatientID):
        image.StudyInstanceUID, image.FrameOfReferenceUID = ccta.StudyInstanceUID, ccta.FrameOfReferenceUID
        image.SeriesNumber, image.SeriesDescription, image.KVP = 2, "Simulated calcium score 75%", 120
        del image.ContrastBolusAgent
        yield image


def write_images(images: Iterable[Dataset], out: Path) -> list[Path]:
    """Write `ct-0001.dcm` and onwards, in place of any such files."""
    out.mkdir(parents=True, exist_ok=True)
    for stale in out.glob("ct-[0-9][0-9][0-9][0-9].dcm"):
        stale.unlink()
    paths = []
    for number, image in enumerate(images, 1):
        paths.append(out / f"ct-{number:04}.dcm")
        image.save_as(paths[-1], enforce_file_format=True)
    return paths


def _study_header(name: str) -> Dataset:
    image = Dataset()
    image.file_meta = FileMetaDataset()
    image.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    image.SOPClassUID, image.Modality = CTImageStorage, "CT"
    image.ImageType = ["ORIGINAL", "PRIMARY", "AXIAL"]
    image.PatientName, image.PatientID = f"SIMULATED^{name}", name
    image.PatientBirthDate, image.PatientSex = "", "O"
    image.StudyDate, image.StudyTime = _DATE, _TIME
    image.StudyID, image.AccessionNumber = "1", name[:16]
    image.StudyDescription, image.ReferringPhysicianName = "Simulated coronary CTA", ""
    image.SeriesNumber, image.SeriesDescription = 1, "Simulated coronary CTA 75%"
    image.BodyPartExamined, image.PatientPosition = "HEART", "HFS"
    image.Manufacturer, image.ManufacturerModelName = "ccta-node", "simulator"
    image.ContrastBolusAgent, image.KVP, image.AcquisitionNumber = "Simulated iodine", None, 1
    image.PositionReferenceIndicator = ""
    image.WindowCenter, image.WindowWidth = 200, 800
    return image


def _decimals(values: Iterable[float]) -> list[str]:
    return [format_number_as_ds(round(float(value), 6)) for value in values]
