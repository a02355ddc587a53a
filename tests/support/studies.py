"""Tiny CT studies, in the forms that scanners send."""

from copy import deepcopy
from io import BytesIO

import numpy as np
from pydicom import Dataset
from pydicom.uid import EnhancedCTImageStorage, SecondaryCaptureImageStorage, generate_uid

from ai_core.geometry.volume import Volume
from dicomnode.synthetic.series import ct_images
from tests.support.stand_in import Script

STUDY_UID = "1.2.826.0.1.3680043.8.498.7001"
PATIENT = {"PatientName": "Testperson^Anna", "PatientID": "PID-4711", "AccessionNumber": "ACC-0815"}


def axial(values, spacing_mm=1.0, pixel_mm=2.0):
    affine = np.array([[0, 0, pixel_mm, -30], [0, pixel_mm, 0, -60], [spacing_mm, 0, 0, -150], [0, 0, 0, 1.0]])
    return Volume(np.asarray(values, np.int16), affine)


def noise(shape=(36, 32, 40)):
    return np.random.default_rng(0).integers(-1024, 3000, shape)


def series_of(volume, thickness_mm=1.0, **attributes):
    """A series with new UIDs in the one test study. An attribute given as None is left out."""
    images = list(ct_images(volume, thickness_mm, "TEST"))
    common = {"StudyInstanceUID": STUDY_UID, "SeriesInstanceUID": generate_uid(), **PATIENT, **attributes}
    for image in changed(images, **common):
        image.SOPInstanceUID = generate_uid()
    return images


def series(script=Script.NORMAL, slices=40, thickness_mm=1.0, **attributes):
    """A series that makes the stand-in analyzer follow `script`."""
    return series_of(axial(np.full((slices, 32, 32), script), thickness_mm), thickness_mm, **attributes)


def calcium_scan(script=Script.NO_CONTRAST, thickness_mm=3.0, **attributes):
    usual = {"SeriesNumber": 2, "SeriesDescription": "CaSc 3.0 Qr36", "KVP": 120, "ContrastBolusAgent": None}
    return series(script, 32, thickness_mm, **usual | attributes)


def changed(images, **attributes):
    for image in images:
        for keyword, value in attributes.items():
            if value is not None:
                setattr(image, keyword, value)
            elif keyword in image:
                delattr(image, keyword)
    return images


def scout(number=90):
    return series(slices=2, SeriesNumber=number, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])[:1]


def screenshot(number=91, **attributes):
    kind = {"SOPClassUID": SecondaryCaptureImageStorage, "Modality": "OT", "ImagePositionPatient": None}
    return series(slices=2, SeriesNumber=number, Manufacturer="Scanner", **kind, **attributes)[:1]


def enhanced(images):
    """The same frames as one Enhanced CT instance."""
    whole = deepcopy(images[0])
    whole.SOPClassUID, whole.NumberOfFrames = EnhancedCTImageStorage, len(images)
    whole.PixelData = b"".join(image.PixelData for image in images)
    shared = {
        "PixelMeasuresSequence": ("PixelSpacing", "SliceThickness"),
        "PlaneOrientationSequence": ("ImageOrientationPatient",),
        "CTXRayDetailsSequence": ("KVP",),
    }
    per_frame = {
        "PlanePositionSequence": ("ImagePositionPatient",),
        "PixelValueTransformationSequence": ("RescaleSlope", "RescaleIntercept"),
        "CardiacSynchronizationSequence": ("NominalPercentageOfCardiacPhase",),
    }
    whole.SharedFunctionalGroupsSequence = [_groups(images[0], shared)]
    whole.PerFrameFunctionalGroupsSequence = [_groups(image, per_frame) for image in images]
    return changed([whole], **{keyword: None for group in (shared | per_frame).values() for keyword in group})


def encoded(dataset):
    dataset.save_as(buffer := BytesIO(), enforce_file_format=True)
    return buffer.getvalue()


def write(images, folder):
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{number:04}" for number in range(len(images))]
    for image, path in zip(images, paths, strict=True):
        path.write_bytes(encoded(image))
    return paths


def _groups(image, layout):
    groups = Dataset()
    for sequence, keywords in layout.items():
        item = Dataset()
        item.update({image[keyword].tag: image[keyword] for keyword in keywords if keyword in image})
        setattr(groups, sequence, [item])
    return groups
