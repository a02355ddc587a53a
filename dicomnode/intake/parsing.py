"""Parsing a DICOM file up to its pixels, with a bound on the memory that this takes."""

import os
import zlib
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from typing import BinaryIO, cast

from pydicom import Dataset, FileMetaDataset, dcmread
from pydicom.filereader import read_dataset, read_preamble
from pydicom.uid import DeflatedExplicitVRLittleEndian

from ai_core.errors import UnsuitableInput
from dicomnode.intake.attributes import value_of
from dicomnode.intake.limits import (
    MAX_HEADER_ITEMS,
    MAX_INFLATED_BYTES,
    MAX_INFLATED_HEADER_BYTES,
    MAX_INFLATED_HEADER_ITEMS,
    MAX_INSTANCE_BYTES,
)

_ITEM_TAGS = (b"\xfe\xff\x00\xe0", b"\xff\xfe\xe0\x00")  # in both byte orders
_PIXEL_TAGS = frozenset({0x7FE00008, 0x7FE00009, 0x7FE00010})
_COMMAND_GROUP, _PIXEL_DATA = b"\0\0", b"\xe0\x7f\x10\x00"
_USUAL_HEADER_BYTES = 2**15
_BLOCK_BYTES = 2**12  # inflates to 4 MiB at most


class _Bounded:
    """A file for pydicom, which trusts the lengths that it reads, and makes a large object of each sequence item."""

    def __init__(self, file: BinaryIO, max_items: int | None = None) -> None:
        self.seek, self.tell, self._read = file.seek, file.tell, file.read
        self._max_items, self._items = max_items, 0
        start = file.tell()
        self._size = file.seek(0, os.SEEK_END)
        file.seek(start)

    def read(self, size: int = -1) -> bytes:
        content = self._read(min(size, self._size))
        if self._max_items is not None:
            self._items += content.count(_ITEM_TAGS[0]) + content.count(_ITEM_TAGS[1])
            if self._items > self._max_items:
                raise UnsuitableInput("too_large", f"The header has more than {self._max_items} sequence items.")
        return content


def parse_header(file: BinaryIO) -> tuple[Dataset, int]:
    """The attributes before the pixels, and where they end: in the file, or in its inflated data set."""
    if file.seek(0, os.SEEK_END) > MAX_INSTANCE_BYTES:
        raise _too_large("The file is larger than", MAX_INSTANCE_BYTES)
    if found := _parse_usual(file):
        return found
    try:
        meta = _read_meta(_bounded(file, MAX_HEADER_ITEMS))
        parsed, end = _parse_deflated(file) if _is_deflated(meta) else _parse_plain(file)
    except OSError as error:
        if isinstance(error.__context__, UnsuitableInput):  # pydicom wraps what is raised at the start of an item
            raise error.__context__ from None
        raise
    header = Dataset(parsed)  # a FileDataset would keep the file's buffer alive
    header.file_meta = meta
    implicit_vr, little_endian = parsed.original_encoding
    header.set_original_encoding(implicit_vr, little_endian, parsed.original_character_set)
    return header, end


def _parse_usual(file: BinaryIO) -> tuple[Dataset, int] | None:
    """Twice as quickly, for a slice whose header is sound, and too short to need guarding."""
    file.seek(0)
    start = BytesIO(content := file.read(_USUAL_HEADER_BYTES))
    with suppress(Exception):  # the careful way finds the cause
        syntax = value_of(meta := _read_meta(start), "TransferSyntaxUID")
        if syntax.is_deflated or content.startswith(_COMMAND_GROUP, start.tell()):
            return None
        encoding = syntax.is_implicit_VR, syntax.is_little_endian
        header = read_dataset(start, *encoding, stop_when=lambda tag, vr, length: tag in _PIXEL_TAGS)
        if content.startswith(_PIXEL_DATA, start.tell()) and header.original_encoding == encoding:
            header.file_meta = meta
            return header, start.tell()
    return None


def at_pixels(file: BinaryIO, header: Dataset, header_end: int, native_bytes: int) -> BinaryIO:
    """The file from the end of its header on. Of a deflated one, little more than `native_bytes` is inflated."""
    if _is_deflated(header.file_meta):
        _read_meta(file)
        inflated = BytesIO()
        for block in _inflate(file):
            inflated.write(block)
            if inflated.tell() > header_end + 12 + native_bytes:
                break
        file = inflated
    file.seek(header_end)
    return _bounded(file)


def _bounded(file: BinaryIO, max_items: int | None = None) -> BinaryIO:
    return cast(BinaryIO, _Bounded(file, max_items))


def _read_meta(file: BinaryIO) -> FileMetaDataset:
    file.seek(0)
    read_preamble(file, force=False)
    return FileMetaDataset(read_dataset(file, False, True, stop_when=lambda tag, vr, length: tag >> 16 != 2))


def _is_deflated(meta: Dataset) -> bool:
    return value_of(meta, "TransferSyntaxUID") == DeflatedExplicitVRLittleEndian


def _parse_plain(file: BinaryIO) -> tuple[Dataset, int]:
    file.seek(0)
    return dcmread(_bounded(file, MAX_HEADER_ITEMS), stop_before_pixels=True), file.tell()


def _parse_deflated(file: BinaryIO) -> tuple[Dataset, int]:
    """pydicom would inflate the whole file in one piece. Here only its start is kept, and the rest is measured."""
    start = BytesIO()
    for block in _inflate(file):
        if start.tell() <= MAX_INFLATED_HEADER_BYTES + 12:
            start.write(block)
    start.seek(0)
    source = _bounded(start, MAX_INFLATED_HEADER_ITEMS)

    def at_end(tag: int, vr: str | None, length: int) -> bool:
        value_bytes = 0 if tag in _PIXEL_TAGS or length == 0xFFFFFFFF else length
        if start.tell() + value_bytes > MAX_INFLATED_HEADER_BYTES:
            raise _too_large("The header inflates to more than", MAX_INFLATED_HEADER_BYTES)
        return tag in _PIXEL_TAGS

    return read_dataset(source, False, True, stop_when=at_end), start.tell()


def _inflate(file: BinaryIO) -> Iterator[bytes]:
    inflater, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
    while not inflater.eof:
        if not (deflated := file.read(_BLOCK_BYTES)):
            raise EOFError("the deflated data set is cut short")
        block = inflater.decompress(deflated)
        if (size := size + len(block)) > MAX_INFLATED_BYTES:
            raise _too_large("The file inflates to more than", MAX_INFLATED_BYTES)
        yield block


def _too_large(what: str, limit_bytes: int) -> UnsuitableInput:
    return UnsuitableInput("too_large", f"{what} {limit_bytes // 2**20} MiB.")
