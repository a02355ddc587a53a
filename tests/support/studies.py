"""Tiny CT studies, in the forms that scanners send."""

from copy import deepcopy
from io import BytesIO

import numpy as np
from pydicom import Dataset, dcmread
from pydicom.uid import EnhancedCTImageStorage, SecondaryCaptureImageStorage, XRayRadiationDoseSRStorage, generate_uid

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


def dose_report(number=92):
    (report,) = screenshot(number, SeriesDescription="Dose Report", PixelData=None, Rows=None, Columns=None)
    return changed([report], SOPClassUID=XRayRadiationDoseSRStorage, Modality="SR")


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


def legacy_converted(images):
    """The same frames as one Legacy Converted Enhanced CT instance, which highdicom makes."""
    from highdicom.legacy import LegacyConvertedEnhancedCTImage

    first = images[0]
    names = first.SeriesInstanceUID, first.SeriesNumber, first.SOPInstanceUID
    whole = LegacyConvertedEnhancedCTImage(images, *names, instance_number=1)
    for element in whole.iterall():  # the same bytes every time
        if element.keyword.startswith(("InstanceCreation", "ContributionDateTime", "DimensionOrganizationUID")):
            element.value = {"DA": "20240101", "TM": "120000", "DT": "20240101120000", "UI": STUDY_UID}[element.VR]
    return [dcmread(BytesIO(encoded(whole)))]


def _private(group, creator, offset, vr, form="{}"):
    return lambda image, value: image.private_block(group, creator, create=True).add_new(offset, vr, form.format(value))


# Each writes a phase into an image, in percent or in milliseconds.
PHASE_TAGS = {
    "standard": lambda image, percent: changed([image], NominalPercentageOfCardiacPhase=percent),
    "siemens": lambda image, percent: changed([image], ScanOptions=[f"TP{percent}PC0965", "PULSTART_P0020PC"]),
    "ge": _private(0x0045, "GEMS_HELIOS_01", 0x33, "CS"),
    "philips": _private(0x01F1, "ELSCINT1", 0x41, "LO", "{:.1f}%"),
    "canon": _private(0x7005, "TOSHIBA_MEC_CT3", 0x04, "SH", "{}%"),
}
DELAY_TAGS = {
    "standard": lambda image, ms: changed([image], NominalCardiacTriggerDelayTime=ms),
    "siemens": lambda image, ms: changed([image], ScanOptions=f"TP{ms}MS0965"),
    "ge": _private(0x0045, "GEMS_HELIOS_01", 0x3F, "IS"),
    "canon": _private(0x7005, "TOSHIBA_MEC_CT3", 0x05, "SH", "{}ms"),
}


def rearranged(volume, order, flipped):
    """The same voxels at the same places, with the array's axes in another order and some of them reversed."""
    values, affine = volume.values.transpose(order), volume.affine[:, [*order, 3]]
    for axis in flipped:
        values = np.flip(values, axis)
        affine[:, 3] += affine[:, axis] * (values.shape[axis] - 1)
        affine[:, axis] *= -1
    return Volume(values, affine)


def assert_same_in_the_patient(loaded, expected):
    """Every voxel has its value at its place, whatever the order of the axes."""
    index = np.argwhere(np.ones(expected.values.shape))
    found = loaded.grid.to_index(expected.grid.to_lps(index))
    np.testing.assert_allclose(found, np.rint(found), atol=1e-3)
    assert loaded.values.dtype == np.int16
    assert loaded.values.size == expected.values.size
    np.testing.assert_array_equal(loaded.values[tuple(np.rint(found).astype(int).T)], expected.values.ravel())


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
