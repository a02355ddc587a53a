"""Source headers for the tests, and ways to read results back as a receiver would."""

from datetime import datetime
from io import BytesIO

import numpy as np
from pydicom import Dataset, dcmread
from pydicom.dataset import FileMetaDataset
from pydicom.uid import CTImageStorage, EnhancedCTImageStorage, ImplicitVRLittleEndian, generate_uid
from scipy.spatial.transform import Rotation

from ai_core.geometry.volume import Grid
from reporting import RunInfo
from tests.support.analyses import GRID

RUN = RunInfo("first", created=datetime(2026, 3, 4, 5, 6, 7), source_note="Series 7, phase 75 %.")
STUDY_UID, SERIES_UID, FRAME_UID = generate_uid(), generate_uid(), generate_uid()


def dataset(**attributes):
    made = Dataset()
    made.update(attributes)
    return made


def classic(grid=GRID, **attributes):
    """A header per slice, as read from Implicit VR files. An attribute given as None is left out."""
    return [
        _instance(grid, CTImageStorage, _measures(grid) | _orientation(grid) | _position(grid, i) | attributes)
        for i in range(grid.shape[0])
    ]


def enhanced(grid=GRID, phases=1, **attributes):
    """One instance that holds the whole stack once per phase."""
    shared = dataset(
        PixelMeasuresSequence=[dataset(**_measures(grid))], PlaneOrientationSequence=[dataset(**_orientation(grid))]
    )
    frames = [
        dataset(PlanePositionSequence=[dataset(**_position(grid, i))]) for i in list(range(grid.shape[0])) * phases
    ]
    groups = {
        "NumberOfFrames": len(frames),
        "SharedFunctionalGroupsSequence": [shared],
        "PerFrameFunctionalGroupsSequence": frames,
    }
    return [_instance(grid, EnhancedCTImageStorage, groups | attributes)]


def oblique_grid():
    """Rotated, with falling slice positions, a shear and oblong pixels, and large enough to hold the tree."""
    shape, affine = (75, 200, 260), np.eye(4)
    steps = np.array([[0, 0.3, -2.0], [0, 0.9, 0], [0.7, 0, 0]]).T
    affine[:3, :3] = Rotation.from_euler("xz", [15, 25], degrees=True).as_matrix() @ steps
    affine[:3, 3] = np.mean(GRID.bounds_mm, axis=0) - affine[:3, :3] @ shape / 2
    return Grid(shape, affine)


def encoded(instance):
    file = BytesIO()
    instance.save_as(file, enforce_file_format=True)
    return file.getvalue()


def reread(instance):
    return dcmread(BytesIO(encoded(instance)))


def descendants(item):
    for child in item.get("ContentSequence", ()):
        yield child
        yield from descendants(child)


def named(item, code_value):
    """The content items below `item` whose concept name has this code value."""
    return [x for x in descendants(item) if x.ConceptNameCodeSequence[0].CodeValue == code_value]


def values(item, code_value):
    """The text, the number or the code value of each."""
    read = {
        "TEXT": lambda x: x.TextValue,
        "UIDREF": lambda x: x.UID,
        "NUM": lambda x: float(x.MeasuredValueSequence[0].NumericValue),
        "CODE": lambda x: x.ConceptCodeSequence[0].CodeValue,
    }
    return [read[x.ValueType](x) for x in named(item, code_value)]


def all_text(report):
    return " ".join(item.TextValue for item in descendants(report) if item.ValueType == "TEXT")


def _instance(grid, sop_class, attributes):
    usual = {
        "SOPClassUID": sop_class,
        "SOPInstanceUID": generate_uid(),
        "StudyInstanceUID": STUDY_UID,
        "SeriesInstanceUID": SERIES_UID,
        "FrameOfReferenceUID": FRAME_UID,
        "Modality": "CT",
        "Manufacturer": "Scanner maker",
        "PatientName": "Test^Patient",
        "PatientID": "P1",
        "IssuerOfPatientID": "SITE",
        "PatientBirthDate": "19600101",
        "PatientSex": "F",
        "StudyDate": "20260304",
        "StudyTime": "040000",
        "StudyID": "S1",
        "StudyDescription": "Coronary CTA",
        "AccessionNumber": "A1",
        "ReferringPhysicianName": "Test^Referrer",
        "SeriesNumber": 7,
        "Rows": grid.shape[1],
        "Columns": grid.shape[2],
    }
    instance = dataset(**{keyword: value for keyword, value in (usual | attributes).items() if value is not None})
    instance.file_meta = FileMetaDataset()
    instance.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
    return reread(instance)


def _measures(grid):
    return {"PixelSpacing": np.round(grid.spacing_mm[1:], 6).tolist()}


def _orientation(grid):
    directions = grid.affine[:3, :3] / grid.spacing_mm
    return {"ImageOrientationPatient": np.round([*directions[:, 2], *directions[:, 1]], 6).tolist()}


def _position(grid, index):
    return {"ImagePositionPatient": np.round(grid.to_lps([index, 0, 0]), 4).tolist()}
