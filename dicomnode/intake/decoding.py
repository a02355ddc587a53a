"""The stored values of an instance's frames, in any accepted transfer syntax."""

from collections.abc import Collection, Iterator
from struct import unpack
from typing import Any, BinaryIO

from pydicom import Dataset
from pydicom.encaps import encapsulate, generate_frames
from pydicom.pixels import get_decoder
from pydicom.uid import UID

from ai_core.geometry.arrays import Array
from dicomnode.intake import plugin
from dicomnode.intake.attributes import value_of
from dicomnode.intake.codestreams import Damaged, checked
from dicomnode.intake.instances import Instance
from dicomnode.intake.limits import DECODERS
from dicomnode.intake.parsing import at_pixels

_PIXEL_DATA = 0x7FE0, 0x0010
_PIXEL_OPTIONS = {  # as pydicom's decoders name them
    "rows": "Rows",
    "columns": "Columns",
    "samples_per_pixel": "SamplesPerPixel",
    "bits_allocated": "BitsAllocated",
    "bits_stored": "BitsStored",
    "pixel_representation": "PixelRepresentation",
    "photometric_interpretation": "PhotometricInterpretation",
}

plugin.register()


def stored_frames(instance: Instance, indices: Collection[int]) -> Iterator[tuple[int, Array]]:
    """Those frames with their indices, in the file's order. The instance must have passed `read_frames`."""
    header, syntax = instance.header, instance.syntax
    options = _options(header)
    row_bytes = options["columns"] * options["bits_allocated"] // 8
    native_bytes = options["number_of_frames"] * options["rows"] * row_bytes
    with instance.path.open("rb") as file:
        source = at_pixels(file, header, instance.header_end, native_bytes)
        length = _pixel_data_length(source, header)
        if syntax.is_encapsulated:
            yield from _compressed_frames(source, header, indices)
            return
        # Some writers pad the data. Between frames, though, a wrong width would shear every slice alike.
        if not 0 <= length - native_bytes < (native_bytes if options["number_of_frames"] == 1 else row_bytes):
            raise Damaged(f"the pixel data has {length} bytes, but the header says {native_bytes}")
        frames = get_decoder(syntax).iter_array(source, indices=sorted(indices), **options)
        for index, (stored, _) in zip(sorted(indices), frames, strict=True):
            yield index, stored


def decode_frame(codestream: bytes, header: Dataset) -> Array:
    syntax: UID = header.file_meta.TransferSyntaxUID
    source = encapsulate([checked(codestream, syntax, (header.Rows, header.Columns))])
    options: dict[str, Any] = _options(header) | {"number_of_frames": 1}
    return get_decoder(syntax).as_array(source, index=0, decoding_plugin=DECODERS[syntax], **options)[0]


def _options(header: Dataset) -> dict[str, Any]:
    options = {name: value_of(header, keyword) for name, keyword in _PIXEL_OPTIONS.items()}
    return options | {"number_of_frames": int(value_of(header, "NumberOfFrames") or 1), "pixel_keyword": "PixelData"}


def _pixel_data_length(source: BinaryIO, header: Dataset) -> int:
    implicit_vr, little_endian = header.original_encoding
    layout = ("<" if little_endian else ">") + ("HHL" if implicit_vr else "HH4xL")
    element = source.read(size := 8 if implicit_vr else 12)
    if len(element) < size or unpack(layout, element)[:2] != _PIXEL_DATA:
        raise Damaged("the file has no PixelData")
    return unpack(layout, element)[2]


def _compressed_frames(source: BinaryIO, header: Dataset, indices: Collection[int]) -> Iterator[tuple[int, Array]]:
    expected, found = _options(header)["number_of_frames"], 0
    for found, codestream in enumerate(generate_frames(source, number_of_frames=expected), 1):
        if found - 1 in indices:
            yield found - 1, decode_frame(codestream, header)
    if found != expected:  # then frames may have taken each other's places
        raise Damaged(f"the file has {found} frames, but the header says {expected}")
