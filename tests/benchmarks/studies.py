"""Simulated studies of a clinic's size, in the forms that the benchmark times."""

from dataclasses import replace
from functools import partial

import numpy as np
from pydicom import uid

from ai_core.geometry.volume import Grid, Volume
from ai_core.simulation.study import simulate
from dicomnode.research.scans import read_scan
from tests.drills.transcoding import transcoded
from tests.support.studies import PHASE_TAGS, enhanced, series_of, write

MATRIX, SLICES = 512, 300
_EXTENT_MM = np.array([200, 200, 150])
_THICKNESS_MM = 0.6


def write_study(seed, folder):
    """The patient of that seed, scanned around the heart."""
    truth = simulate(seed).truth
    points = np.vstack([artery.healthy.points for artery in truth.scene.arteries])
    pixel_mm, _, increment_mm = _EXTENT_MM / (MATRIX, MATRIX, SLICES)
    scanner = replace(truth.scanner, pixel_mm=pixel_mm, increment_mm=increment_mm, slice_mm=_THICKNESS_MM)
    low = (points.min(axis=0) + points.max(axis=0) - _EXTENT_MM) / 2 + (0, 10, 8)
    volume = truth.scene.scan(np.random.default_rng(seed), low, low + _EXTENT_MM + 0.5, truth.contrast, scanner, [])
    write(_series(replace(volume, values=volume.values[:SLICES, :MATRIX, :MATRIX])), folder)


def write_form(name, study, folder):
    FORMS[name](read_scan(study), folder)


def _series(volume, **attributes):
    return series_of(volume, _THICKNESS_MM, StudyInstanceUID=uid.generate_uid(), **attributes)


def _encoded(syntax, volume, folder, form=list):
    folder.mkdir()
    for number, content in enumerate(transcoded(form(_series(volume)), syntax)):
        (folder / str(number)).write_bytes(content)


def _twice_as_fine(volume, folder):
    grid = Grid(tuple(2 * size for size in volume.values.shape), volume.affine @ np.diag([0.5, 0.5, 0.5, 1]))
    write(_series(Volume(volume.resample(grid).values, grid.affine)), folder)


def _ten_phases(volume, folder):
    images = _series(volume)
    for phase in range(5, 100, 10):
        for image in images:
            image.SOPInstanceUID = uid.generate_uid()
            PHASE_TAGS["siemens"](image, phase)
        write(images, folder / str(phase))


FORMS = {
    "JPEG Lossless": partial(_encoded, uid.JPEGLosslessSV1),
    "JPEG-LS": partial(_encoded, uid.JPEGLSLossless),
    "JPEG 2000": partial(_encoded, uid.JPEG2000Lossless),
    "Enhanced CT": partial(_encoded, uid.ExplicitVRLittleEndian, form=enhanced),
    "10 phases, 3,000 images": _ten_phases,
    "1024 x 1024 x 600": _twice_as_fine,
}
