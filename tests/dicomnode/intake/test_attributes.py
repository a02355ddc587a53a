from io import BytesIO

import pytest
from pydicom import dcmread, dcmwrite
from pydicom.uid import ExplicitVRBigEndian, ExplicitVRLittleEndian, ImplicitVRLittleEndian

from dicomnode.intake.attributes import text, value_of
from dicomnode.intake.instances import read_header
from tests.support.studies import series


@pytest.mark.parametrize("syntax", [ImplicitVRLittleEndian, ExplicitVRLittleEndian, ExplicitVRBigEndian])
@pytest.mark.parametrize(
    ("character_set", "name"),
    [("ISO_IR 100", "Müller"), ("ISO_IR 144", "Мюллер"), (["", "ISO 2022 IR 87"], "Yamada=山田"), (None, "Doe^Jo")],
)
def test_shared_values_are_those_that_pydicom_reads(syntax, character_set, name):
    (image,) = series(slices=2, SpecificCharacterSet=character_set, PatientName=name, PixelRepresentation=1)[:1]
    image.add_new("PixelPaddingValue", "SS", 0x7F01)
    image.file_meta.TransferSyntaxUID = syntax
    dcmwrite(file := BytesIO(), image, enforce_file_format=True)
    header, expected = read_header(file), dcmread(BytesIO(file.getvalue()), stop_before_pixels=True)
    assert {each.keyword: value_of(header, each.keyword) for each in expected} == {
        each.keyword: each.value for each in expected
    }
    assert (text(header, "PatientName"), text(header, "ImageType")) == (name, "ORIGINAL\\PRIMARY\\AXIAL")
    assert (value_of(header, "ScanOptions"), text(header, "ScanOptions")) == (None, "")
