"""The forms in which one study can arrive. Each variant writes the same patient's heart into a folder."""

import subprocess
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from PIL import Image
from pydicom import uid
from pydicom.uid import generate_uid
from scipy.ndimage import shift

from ai_core.geometry.volume import AIR_HU, Volume
from tests.drills.transcoding import transcoded
from tests.support import studies
from tests.support.studies import PHASE_TAGS, enhanced, legacy_converted, rearranged, series_of

USED_SERIES = 5
TILT_DEGREES = 15
_FRAME_OF_REFERENCE = f"{studies.STUDY_UID}.9"


@dataclass(frozen=True)
class Scan:
    volume: Volume
    thickness_mm: float
    unenhanced: Volume | None = None
    unenhanced_thickness_mm: float = 3.0

    def ccta(self, **attributes):
        usual = {"SeriesNumber": USED_SERIES, "SeriesDescription": "CorCTA", "FrameOfReferenceUID": _FRAME_OF_REFERENCE}
        return series_of(self.volume, self.thickness_mm, **usual | attributes)

    def calcium(self):
        if self.unenhanced is None:
            return []
        named = {"SeriesNumber": 2, "SeriesDescription": "CaSc BestDiast 75%", "ContrastBolusAgent": None, "KVP": 120}
        return series_of(
            self.unenhanced, self.unenhanced_thickness_mm, FrameOfReferenceUID=_FRAME_OF_REFERENCE, **named
        )

    def mapped(self, change):
        return replace(self, volume=change(self.volume), unenhanced=self.unenhanced and change(self.unenhanced))


def as_scanned(volume):
    """Whole HU with air in the corners, as outside a scanner's field, and geometry that decimals hold exactly."""
    values = np.rint(np.maximum(volume.values, AIR_HU)).astype(np.int16)
    values[:, _corners(values.shape[1:])] = AIR_HU
    return Volume(values, volume.affine.round(4))


def _corners(shape):
    return np.hypot(*np.meshgrid(*(np.linspace(-1, 1, size) for size in shape), indexing="ij")) > 1.3


def _write(folder, *series, syntax=uid.ExplicitVRLittleEndian, fragments=1):
    """Under names that say nothing of the order."""
    folder.mkdir(parents=True, exist_ok=True)
    names = np.random.default_rng(0)
    for images in filter(None, series):
        for content in transcoded(images, syntax, fragments):
            (folder / f"{names.integers(2**32):08X}").write_bytes(content)


def _plain(scan, folder, form=list, **encoding):
    _write(folder, *(form(images) for images in (scan.ccta(), scan.calcium()) if images), **encoding)


def _in_three_instances(images):
    return [instance for part in range(3) for instance in enhanced(images[part::3][::-1])]


def _positioned(position, order, flipped):
    def write(scan, folder):
        turned = scan.mapped(lambda volume: rearranged(volume, order, flipped))
        _write(folder, turned.ccta(PatientPosition=position), turned.calcium())

    return write


def _stored_as(dtype, intercept, padding, slope=1, tag=None, **encoding):
    def write(scan, folder):
        images = scan.ccta(RescaleIntercept=intercept, RescaleSlope=slope)
        for image, hu in zip(images, scan.volume.values, strict=True):
            stored = np.where(_corners(hu.shape), padding, (hu - intercept) / slope).astype(dtype)
            image.set_pixel_data(stored, "MONOCHROME2", 16, generate_instance_uid=False)
            if tag:
                image.add_new("PixelPaddingValue", tag, padding)
        _write(folder, images, scan.calcium(), **encoding)

    return write


def tilted(volume):
    """Each row slides along the table, so the slices lean. Beyond its ends the scan is taken to go on unchanged."""
    affine, slope = volume.affine.copy(), np.tan(np.radians(TILT_DEGREES))
    slices_per_row = slope * volume.grid.spacing_mm[1] / volume.grid.spacing_mm[0]
    extra = int(np.ceil(slices_per_row * volume.values.shape[1]))
    values = np.pad(volume.values, ((extra, 0), (0, 0), (0, 0)), "edge")
    for row in range(values.shape[1]):
        values[:, row] = shift(values[:, row], (-row * slices_per_row, 0), mode="nearest")
    affine[:, 3] -= extra * affine[:, 0]
    affine[:, 1] += slices_per_row * affine[:, 0]
    return Volume(values, affine)


def _finer(volume, size=1024):
    steps = np.array([1, *(np.array(volume.values.shape[1:]) / size)])
    to_old_index = np.diag([*steps, 1])
    to_old_index[:3, 3] = (steps - 1) / 2
    values = np.empty((len(volume.values), size, size), np.int16)
    for new, old in zip(values, volume.values, strict=True):
        new[:] = np.rint(Image.fromarray(old.astype(np.float32)).resize((size, size), Image.Resampling.LANCZOS))
    return Volume(values, volume.affine @ to_old_index)


def _resampled(change):
    return lambda scan, folder: _plain(replace(scan, volume=change(scan.volume)), folder)


def _other_series():
    """What else a scanner sends with a CCTA."""
    monitoring = studies.series(slices=8, thickness_mm=10, SeriesNumber=3, ImagePositionPatient=[0, 0, 0])
    thick = studies.series(slices=12, thickness_mm=5, SeriesNumber=20, SeriesDescription="Thorax 5.0")
    projections = studies.series(slices=3, SeriesNumber=21, ImageType=["DERIVED", "SECONDARY", "MIP"])
    return studies.scout(1), monitoring, thick, projections, studies.screenshot(501), studies.dose_report(502)


def _whole_study(mark, phases=(40, 75, 90), one_series=True, form=list, **encoding):
    """The second phase is the one to choose. The others show the heart moved aside."""

    def write(scan, folder):
        moved = replace(scan, volume=Volume(np.roll(scan.volume.values, 5, axis=2), scan.volume.affine))
        series, common = [], {"SeriesInstanceUID": generate_uid(), "SeriesDescription": "CorCTA 0-95%"}
        for number, phase in enumerate(phases, USED_SERIES - 1):
            attributes = common if one_series else {"SeriesNumber": number}
            series.append((scan if number == USED_SERIES else moved).ccta(**attributes))
            for image in series[-1]:
                mark(image, phase)
        if one_series:
            series = [form([image for images in series for image in images])]
        _write(folder, *series, scan.calcium(), *_other_series(), **encoding)

    return write


def _described(image, phase):
    image.SeriesDescription = f"DS_CorCTA  0,60  Bv40  3  {phase}"


def _disc(scan, folder):
    ccta = scan.ccta(AccessionNumber="1")
    for number, images in enumerate(filter(None, (ccta, scan.calcium(), studies.scout(1)))):
        _write(folder / "DICOM" / "PA0" / "ST0" / f"SE{number}", images)
    subprocess.run(["dcmmkdir", "--quiet", "--recurse", "--invent", "DICOM"], cwd=folder, check=True)
    _write(folder / "COPIES", ccta[:3])
    (folder / "VIEWER.EXE").write_bytes(b"MZ" + bytes(range(256)) * 40)
    (folder / "autorun.inf").write_text("[autorun]\nopen=VIEWER.EXE\n")
    (folder / "DICOM" / ".DS_Store").touch()


_IMPLICIT = {"syntax": uid.ImplicitVRLittleEndian}
CLEAN = _plain
LOSSLESS = {
    "implicit VR": partial(_plain, **_IMPLICIT),
    "big endian": partial(_plain, syntax=uid.ExplicitVRBigEndian),
    "deflated": partial(_plain, syntax=uid.DeflatedExplicitVRLittleEndian),
    "RLE": partial(_plain, syntax=uid.RLELossless),
    "JPEG Lossless": partial(_plain, syntax=uid.JPEGLossless),
    "JPEG Lossless SV1, in fragments": partial(_plain, syntax=uid.JPEGLosslessSV1, fragments=3),
    "JPEG-LS": partial(_plain, syntax=uid.JPEGLSLossless),
    "JPEG 2000": partial(_plain, syntax=uid.JPEG2000Lossless),
    "Enhanced, JPEG-LS, in fragments": partial(_plain, form=enhanced, syntax=uid.JPEGLSLossless, fragments=2),
    "Enhanced, three instances": partial(_plain, form=_in_three_instances),
    "legacy converted": partial(_plain, form=legacy_converted),
    "feet first": _positioned("FFS", (0, 1, 2), (0, 2)),
    "prone": _positioned("HFP", (0, 1, 2), (1, 2)),
    "on the side": _positioned("HFDL", (0, 2, 1), (1,)),
    "signed, padded with -2000, JPEG": _stored_as(np.int16, -1024, -2000, tag="SS", syntax=uid.JPEGLosslessSV1),
    "signed, padded without a tag": _stored_as(np.int16, 0, -2048),
    "slope 0.5, padded with 65535": _stored_as(np.uint16, -1024, 65535, 0.5, "US", **_IMPLICIT),
    "Siemens, one series": _whole_study(PHASE_TAGS["siemens"]),
    "Siemens, described series": _whole_study(_described, ("BestSyst 38 %", "BestDiast 77 %", "90%"), False),
    "Siemens, described in ms": _whole_study(_described, ("300ms", "-250ms", "-50ms"), False),
    "GE, one series, implicit VR": _whole_study(PHASE_TAGS["ge"], **_IMPLICIT),
    "Philips, many series, implicit VR": _whole_study(PHASE_TAGS["philips"], one_series=False, **_IMPLICIT),
    "Canon, one series, implicit VR": _whole_study(PHASE_TAGS["canon"], **_IMPLICIT),
    "Enhanced, three phases": _whole_study(PHASE_TAGS["standard"], form=enhanced),
    "GE, legacy converted phases": _whole_study(PHASE_TAGS["ge"], form=legacy_converted),
    "disc export": _disc,
}
RESAMPLED = {f"gantry tilt of {TILT_DEGREES} degrees": _resampled(tilted), "1024 matrix": _resampled(_finer)}
