import tracemalloc
import zlib
from io import BytesIO

import pytest
from pydicom.uid import DeflatedExplicitVRLittleEndian, ExplicitVRLittleEndian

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
    (tmp_path / "DICOMDIR").touch()
    assert find_files(tmp_path / "DICOMDIR") == find_files(tmp_path)


@pytest.mark.parametrize("keyword", ["StudyInstanceUID", "SeriesInstanceUID"])
def test_a_missing_identifier_is_named(keyword):
    with pytest.raises(UnsuitableInput, match=f"{keyword} is missing"):
        read_header(BytesIO(encoded(series(slices=2, **{keyword: None})[0])))


def test_an_identifier_with_two_values_is_invalid():
    with pytest.raises(UnsuitableInput, match="SeriesInstanceUID has an invalid value"):
        read_header(BytesIO(encoded(series(slices=2, SeriesInstanceUID=["1.2", "3"])[0])))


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


def ending_in(syntax, start, filling, mebibytes):
    """An image's header, then `start`, then that many mebibytes of `filling`."""
    image = series(slices=2, PixelData=None)[0]
    image.file_meta.TransferSyntaxUID = syntax
    content, block = encoded(image), filling * (2**20 // len(filling))
    if not syntax.is_deflated:
        return content + start + block * mebibytes
    meta_end, deflater = 144 + int.from_bytes(content[140:144], "little"), zlib.compressobj(wbits=-zlib.MAX_WBITS)
    head, body = (
        deflater.compress(part) + deflater.flush(zlib.Z_FULL_FLUSH)
        for part in (zlib.decompress(content[meta_end:], -zlib.MAX_WBITS) + start, block)
    )
    return content[:meta_end] + head + body * mebibytes + deflater.flush()


PIXELS, DOCUMENT = (tag + b"OB\0\0\0\0\0\xf0" for tag in (b"\xe0\x7f\x10\0", b"\x42\0\x11\0"))
SEQUENCE, EMPTY_ITEM = b"\0\x52\x30\x92SQ\0\0\xff\xff\xff\xff", b"\xfe\xff\0\xe0\0\0\0\0"


@pytest.mark.parametrize(
    ("syntax", "start", "filling", "mebibytes", "words"),
    [
        (DeflatedExplicitVRLittleEndian, PIXELS, b"\0", 4000, "file inflates to more than 64 MiB"),
        (DeflatedExplicitVRLittleEndian, DOCUMENT, b"\0", 60, "header inflates to more than 8 MiB"),
        (DeflatedExplicitVRLittleEndian, SEQUENCE, EMPTY_ITEM, 60, "more than 100 sequence items"),
        (ExplicitVRLittleEndian, SEQUENCE, EMPTY_ITEM, 1, "more than 100 sequence items"),
    ],
    ids=["pixels", "value", "deflated items", "items"],
)
def test_a_small_file_that_inflates_hugely_takes_little_memory(monkeypatch, syntax, start, filling, mebibytes, words):
    for limit, value in {"INFLATED_BYTES": 2**26, "INFLATED_HEADER_ITEMS": 100, "HEADER_ITEMS": 100}.items():
        monkeypatch.setattr(parsing, f"MAX_{limit}", value)
    file = BytesIO(ending_in(syntax, start, filling, mebibytes))
    tracemalloc.start()
    try:
        with pytest.raises(UnsuitableInput, match=words) as caught:
            read_header(file)
        assert (caught.value.code, tracemalloc.get_traced_memory()[1] < 32 * 2**20) == ("too_large", True)
    finally:
        tracemalloc.stop()


def test_spelling_and_character_set_do_not_change_who_the_patient_is():
    first, second = series(slices=2, PatientName="Müller^Jo", SpecificCharacterSet="ISO_IR 100")
    changed([second], PatientName="MÜLLER^JO^^^", SpecificCharacterSet="ISO_IR 192")
    first, second = (read_header(BytesIO(encoded(image))) for image in (first, second))
    assert patient_identity(first) == patient_identity(second)
    assert patient_identity(first) != patient_identity(changed([second], PatientID="other")[0])
