from io import BytesIO

import pytest
from pydicom.uid import DeflatedExplicitVRLittleEndian

from ai_core.errors import UnsuitableInput
from dicomnode.intake import parsing
from dicomnode.intake.instances import find_files, patient_identity, read_header, read_study
from tests.support.studies import changed, encoded, series, write


def test_a_disc_export_is_read_whatever_else_it_holds(tmp_path):
    images = series(slices=4)
    write(images[:2], tmp_path / "DICOM" / "ST0" / "SE0")
    write(images[1:], tmp_path / "copy")
    (tmp_path / "README.TXT").write_text("viewer inside")
    (tmp_path / "empty").touch()
    (tmp_path / "cut").write_bytes(encoded(images[0])[:150])
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / "dangling").symlink_to(tmp_path / "gone")
    study = read_study(find_files(tmp_path))
    assert sorted(each.header.SOPInstanceUID for each in study.instances) == sorted(i.SOPInstanceUID for i in images)
    assert study.ignored.total() == 3


@pytest.mark.parametrize("keyword", ["StudyInstanceUID", "SeriesInstanceUID"])
def test_a_missing_identifier_is_named(keyword):
    with pytest.raises(UnsuitableInput, match=f"{keyword} is missing"):
        read_header(BytesIO(encoded(series(slices=2, **{keyword: None})[0])))


@pytest.mark.parametrize("limit", ["MAX_INSTANCE_BYTES", "MAX_INFLATED_BYTES"])
def test_size_limits_apply_before_parsing(monkeypatch, limit):
    image = series(slices=2)[0]
    image.PixelData = bytes(2**22)
    image.file_meta.TransferSyntaxUID = DeflatedExplicitVRLittleEndian
    content = encoded(image)
    assert read_header(BytesIO(content)).SOPInstanceUID == image.SOPInstanceUID
    monkeypatch.setattr(parsing, limit, 2**21 if "INFLATED" in limit else len(content) - 1)
    with pytest.raises(UnsuitableInput) as caught:
        read_header(BytesIO(content))
    assert caught.value.code == "too_large"


def test_spelling_and_character_set_do_not_change_who_the_patient_is():
    first, second = series(slices=2, PatientName="Müller^Jo", SpecificCharacterSet="ISO_IR 100")
    changed([second], PatientName="MÜLLER^JO^^^", SpecificCharacterSet="ISO_IR 192")
    first, second = (read_header(BytesIO(encoded(image))) for image in (first, second))
    assert patient_identity(first) == patient_identity(second)
    assert patient_identity(first) != patient_identity(changed([second], PatientID="other")[0])
