"""Whether each accepted transfer syntax can really be decoded on this installation."""

import numpy as np
from pydicom import Dataset, uid

from dicomnode.intake.decoding import decode_frame
from dicomnode.intake.limits import DECODERS

# One image, 4 x 4 values rising in steps of 250, as DCMTK, OpenJPEG and OpenJPH encode it.
RAMP = (np.arange(16, dtype=np.uint16) * 250).reshape(4, 4)
_JPEG = (
    "ffd8ffe000104a46494600010100000100010000ffc3000b100004000401011100ffc400160001010100000000000000000000000000080a"
    "10ffda0008010100010000cfa7d3eafa1f4fa7d5f43e9f4fabe87d3e9f5fffd9"
)
_JPEG_LS = (
    "ffd8fff7000b100004000401011100fff8000d01ffff0012004301140040ffda0008010100000000af9df3be6fa17d2f95f47d0fc3eebe4f"
    "9df67d5f80ffffd9"
)
_JPEG_2000 = (
    "ff4fff5100290000000000040000000400000000000000000000000400000004000000000000000000010f0101ff52000c00000001000104"
    "040001ff5c00074080888890ff640005000178ff90000a00000000002c0001ff93dff890500781575a41bd7b37bac7c00fc01201fb02000c"
    "f7d7bf0b386ddbffd9"
)
_HTJ2K = (
    "ff4fff5100294000000000040000000400000000000000000000000400000004000000000000000000010f0101ff500008000200000009ff"
    "52000c00020001000104044001ff5c00072088888888ff64001700014f70656e4a50482056657220302e32362e332eff90000a0000000000"
    "310001ff93c0002b00ff7f6bee99fb05ea0281b400c0002680004ef2f201827400ce77fe00a35400ffd9"
)
_RLE = (
    "0200000040000000540000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000"
    "000000000000000003000001020303040506030708090a030b0c0d0e0300faf4ee03e8e2dcd603d0cac4be03b8b2aca6"
)
ENCODED_RAMPS = {
    syntax: bytes.fromhex(sample)
    for sample, syntaxes in (
        (_JPEG, (uid.JPEGLossless, uid.JPEGLosslessSV1)),
        (_JPEG_LS, (uid.JPEGLSLossless, uid.JPEGLSNearLossless)),
        (_JPEG_2000, (uid.JPEG2000Lossless, uid.JPEG2000)),
        (_HTJ2K, (uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K)),
        (_RLE, (uid.RLELossless,)),
    )
    for syntax in syntaxes
}


def problems_by_name() -> dict[str, str]:
    return {syntax.name: problem for syntax in DECODERS if syntax.is_compressed and (problem := _problem(syntax))}


def _problem(syntax: uid.UID) -> str:
    image = Dataset()
    image.set_pixel_data(RAMP, "MONOCHROME2", 16)
    image.file_meta.TransferSyntaxUID = syntax
    try:
        decoded = decode_frame(ENCODED_RAMPS[syntax], image)
    except Exception as error:  # each codec has error types of its own
        return f"{DECODERS[syntax]} fails: {' '.join(str(error).split())}"
    return "" if np.array_equal(decoded, RAMP) else f"{DECODERS[syntax]} decodes a test image to wrong values."
