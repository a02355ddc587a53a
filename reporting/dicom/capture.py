"""Pages as RGB secondary captures."""

from collections.abc import Sequence

import highdicom as hd
import numpy as np
from pydicom import Dataset

from reporting.dicom.header import Header, Series
from reporting.pages.sheet import Page


def secondary_captures(pages: Sequence[Page], header: Header, series: Series) -> list[Dataset]:
    """One series, numbered in the order of `pages`."""
    return [_capture(page, number, header, series) for number, page in enumerate(pages, 1)]


def _capture(page: Page, number: int, header: Header, series: Series) -> Dataset:
    capture = hd.sc.SCImage(
        pixel_array=np.asarray(page.image),
        photometric_interpretation="RGB",
        bits_allocated=8,
        coordinate_system="PATIENT",
        patient_orientation=("L", "F"),  # highdicom insists on one; emptied below, since a page has none
        study_instance_uid=header.source.StudyInstanceUID,
        **header.arguments(series, number),
    )
    capture.PatientOrientation = []
    capture.ConversionType = "WSD"
    capture.BodyPartExamined = "HEART"  # unpaired, so no Laterality is due
    capture.BurnedInAnnotation = "NO"  # the pages name no patient
    capture.LossyImageCompression = "00"
    capture.DerivationDescription = page.title
    capture.ImageComments = header.comments
    capture.DateOfSecondaryCapture, capture.TimeOfSecondaryCapture = capture.ContentDate, capture.ContentTime
    return header.finish(capture)
