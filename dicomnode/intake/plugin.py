"""A decoding plugin for pydicom that uses imagecodecs. Unlike pydicom's own, it lets other threads run meanwhile."""

import numpy as np
from pydicom import uid
from pydicom.pixels import get_decoder
from pydicom.pixels.decoders.base import DecodeRunner

from dicomnode.intake.limits import DECODERS, IMAGECODECS

DECODER_DEPENDENCIES = {syntax: (IMAGECODECS,) for syntax, plugin in DECODERS.items() if plugin == IMAGECODECS}


def is_available(syntax: str) -> bool:
    return syntax in DECODER_DEPENDENCIES


def decode(codestream: bytes, runner: DecodeRunner) -> bytes:
    """One grey frame of 9 to 16 bits. pydicom mends the sign of the other two kinds itself."""
    import imagecodecs  # uncompressed studies need not wait for it

    if runner.transfer_syntax in uid.JPEG2000TransferSyntaxes:
        return np.asarray(imagecodecs.jpeg2k_decode(codestream)).tobytes()
    if runner.transfer_syntax in uid.JPEGLSTransferSyntaxes:
        return np.asarray(imagecodecs.jpegls_decode(codestream)).tobytes()
    stored, unused = np.asarray(imagecodecs.jpeg8_decode(codestream)).view(runner.pixel_dtype), 16 - runner.bits_stored
    return (stored << unused >> unused).tobytes()


def register() -> None:
    for syntax in DECODER_DEPENDENCIES:
        get_decoder(syntax).add_plugin(IMAGECODECS, (__name__, decode.__name__))
