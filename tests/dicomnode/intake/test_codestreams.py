"""What a native codec must never see, and what it must still be given."""

import struct

import numpy as np
import pytest
from pydicom import Dataset, uid

from dicomnode.intake import codec_problems, decoding
from dicomnode.intake.codec_check import ENCODED_RAMPS, RAMP
from dicomnode.intake.codestreams import Damaged, checked
from dicomnode.intake.limits import DECODERS

JPEG, LS, J2K, RLE = uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEG2000Lossless, uid.RLELossless
SOF, SOF_LS, DHT, SOS, SIZ, COD, EOI = (bytes([0xFF, code]) for code in (0xC3, 0xF7, 0xC4, 0xDA, 0x51, 0x52, 0xD9))
HUGE = struct.pack(">HH", 30000, 30000)


def patched(syntax, marker, offset, new):
    codestream = ENCODED_RAMPS[syntax]
    at = codestream.index(marker) + offset
    return syntax, codestream[:at] + new + codestream[at + len(new) :]


def runs(count):
    segment = b"\x81\x00" * count
    return RLE, struct.pack("<16I", 2, 64, 64 + len(segment), *[0] * 13) + 2 * segment


def decode(syntax, codestream):
    header = Dataset()
    header.set_pixel_data(RAMP, "MONOCHROME2", 16)
    header.file_meta.TransferSyntaxUID = syntax
    return decoding.decode_frame(codestream, header)


REFUSED = {
    "JPEG of another size": (*patched(JPEG, SOF, 5, HUGE), "30000 x 30000 pixels, but the header says 4 x 4"),
    "JPEG-LS of another size": (*patched(LS, SOF_LS, 5, HUGE), "30000 x 30000"),
    "JPEG 2000 of another size": (*patched(J2K, SIZ, 6, struct.pack(">II", 30000, 30000)), "30000 x 30000"),
    "HTJ2K of another size": (*patched(uid.HTJ2K, SIZ, 6, struct.pack(">II", 30000, 30000)), "30000 x 30000"),
    "JPEG 2000 of many components": (*patched(J2K, SIZ, 38, b"\x40\x00"), "one grey image"),
    "JPEG 2000 of many layers": (*patched(J2K, COD, 6, b"\xff\xff"), "shorter than its header says"),
    "RLE that runs over": (*runs(8), "do not add up"),
    "RLE that inflates hugely": (*runs(10_000), "do not add up"),
    "JPEG of 0 bits": (*patched(JPEG, SOF, 4, b"\0"), "9 to 16 bits"),
    "JPEG with too many codes": (*patched(JPEG, DHT, 5, b"\3\0\0"), "header is invalid"),
    "JPEG with a stray byte": (JPEG, ENCODED_RAMPS[JPEG].replace(DHT, b"\7" + DHT), "header is invalid"),
    "JPEG that ends early": (JPEG, ENCODED_RAMPS[JPEG][:-8] + EOI, "does not add up"),
    "JPEG that goes on": (JPEG, ENCODED_RAMPS[JPEG][:-2] + bytes(40) + EOI, "does not add up"),
    "JPEG-LS without an end": (LS, ENCODED_RAMPS[LS][:-8], "cut short"),
}


@pytest.mark.parametrize(("syntax", "codestream", "words"), REFUSED.values(), ids=REFUSED)
def test_an_unsound_codestream_never_reaches_its_codec(syntax, codestream, words):
    with pytest.raises(Damaged, match=words):
        checked(codestream, syntax, RAMP.shape)


ODD = {
    "an unknown JFIF version": patched(JPEG, b"JFIF", 5, b"\x09"),
    "fill bytes": (JPEG, ENCODED_RAMPS[JPEG].replace(DHT, b"\xff" + DHT).replace(EOI, b"\xff" + EOI)),
    "bytes after the end": (LS, ENCODED_RAMPS[LS] + bytes(30)),
    "a JP2 box that pydicom loops on": (J2K, b"\0\0\0\x0cjP  \r\n\x87\n\0\0\0\0ftyp" + ENCODED_RAMPS[J2K]),
}


@pytest.mark.parametrize(("syntax", "codestream"), ODD.values(), ids=ODD)
def test_an_encoder_s_oddities_are_decoded(syntax, codestream):
    np.testing.assert_array_equal(decode(syntax, codestream), RAMP)


def test_restart_intervals_are_counted_one_by_one():
    header = ENCODED_RAMPS[JPEG][: ENCODED_RAMPS[JPEG].index(SOS) + 10].replace(SOS, b"\xff\xdd\0\4\0\4" + SOS)
    row = b"\xcf\xa7\xd3\xeb"  # 0, 250, 500, 750
    rows = [row, b"\xff\xd0" + row, b"\xff\xd1" + row, b"\xff\xd2" + row]
    np.testing.assert_array_equal(decode(JPEG, header + b"".join(rows) + EOI), RAMP[[0, 0, 0, 0]])
    with pytest.raises(Damaged, match="does not add up"):
        decode(JPEG, header + b"".join(rows[:3]) + EOI)


def test_a_codec_that_is_missing_or_gives_wrong_values_is_named(monkeypatch):
    assert codec_problems() == {}
    monkeypatch.setitem(DECODERS, JPEG, "missing")
    monkeypatch.setitem(ENCODED_RAMPS, RLE, ENCODED_RAMPS[RLE][:-1] + b"\0")
    problems = codec_problems()
    assert set(problems) == {JPEG.name, RLE.name}
    assert "wrong values" in problems[RLE.name]
