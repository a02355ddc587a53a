"""Checking one compressed frame before a native codec sees it.

The codecs allocate what a codestream claims, whatever the DICOM header says. On damaged input they make up
pixels or spin, so each gets only a stream whose structure is sound.
"""

import re
from math import ceil
from struct import unpack_from

from pydicom import uid

from dicomnode.intake.huffman import holds_samples

Shape = tuple[int, int]  # rows, columns

_SOI, _EOI = b"\xff\xd8", b"\xff\xd9"
_SOF_LOSSLESS, _SOF_LS, _DHT, _SOS, _DRI, _COM = 0xC3, 0xF7, 0xC4, 0xDA, 0xDD, 0xFE
_MARKER = re.compile(rb"\xff+([^\xff])")
_END_OF_SCAN = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")
_END_OF_LS_SCAN = re.compile(rb"\xff[\x80-\xcf\xd8-\xfe]")
_START_OF_J2K = b"\xff\x4f\xff\x51"
_COD, _SOT = 0xFF52, 0xFF90
_MAX_TILES = 1024
_RLE_PADDING_BYTES = 2  # some encoders add them to a segment


class Damaged(ValueError):
    """Says what is wrong, in words that quote nothing about the patient."""


def checked(codestream: bytes, syntax: uid.UID, shape: Shape) -> bytes:
    """The frame without what a codec does not need. Raises Damaged unless it is one grey image of that shape."""
    if syntax == uid.RLELossless:
        return _checked_rle(codestream, shape)
    if syntax in uid.JPEG2000TransferSyntaxes:
        return _checked_jpeg_2000(codestream, shape)
    return _checked_jpeg(codestream, shape, syntax in uid.JPEGLSTransferSyntaxes)


def _require(condition: object, problem: str = "the codestream's header is invalid") -> None:
    if not condition:
        raise Damaged(problem)


def _require_image(found: Shape, components: int, precision: int, shape: Shape) -> None:
    _require(found == shape, "the codestream has {} x {} pixels, but the header says {} x {}".format(*found, *shape))
    _require(components == 1 and 8 < precision <= 16, "the codestream is not one grey image of 9 to 16 bits")


def _checked_jpeg(codestream: bytes, shape: Shape, is_ls: bool) -> bytes:
    segments, scan_at = _jpeg_segments(codestream)
    start_of_frame = _SOF_LS if is_ls else _SOF_LOSSLESS
    (frame,) = (body for marker, body in segments if marker == start_of_frame)
    precision, rows, columns, components = unpack_from(">BHHB", frame)
    _require_image((rows, columns), components, precision, shape)
    end = (_END_OF_LS_SCAN if is_ls else _END_OF_SCAN).search(codestream, scan_at)
    if end is None or end[0] != _EOI:
        raise Damaged("the codestream is cut short or broken")
    if not is_ls:
        _check_huffman_coding(segments, frame, codestream[scan_at : end.start()], rows * columns)
    header = b"".join(bytes([0xFF, marker]) + (len(body) + 2).to_bytes(2) + body for marker, body in segments)
    return _SOI + header + codestream[scan_at : end.end()]


def _jpeg_segments(codestream: bytes) -> tuple[list[tuple[int, bytes]], int]:
    """Each marker up to the scan with its body, except application data and comments; and where the scan starts."""
    _require(codestream.startswith(_SOI))
    segments: list[tuple[int, bytes]] = []
    at = len(_SOI)
    while not segments or segments[-1][0] != _SOS:
        if not (found := _MARKER.match(codestream, at)):
            raise Damaged("the codestream's header is invalid")
        marker, (length,) = found[1][0], unpack_from(">H", codestream, found.end())
        at = found.end() + length
        if marker >> 4 != 0xE and marker != _COM:
            segments.append((marker, codestream[found.end() + 2 : at]))
    return segments, at


def _check_huffman_coding(segments: list[tuple[int, bytes]], frame: bytes, scan: bytes, samples: int) -> None:
    tables = {}
    for marker, body in segments:
        _require(marker in (_SOF_LOSSLESS, _DHT, _SOS) or (marker == _DRI and len(body) == 2))
        while marker == _DHT and body:
            counts, size = body[1:17], 17 + sum(body[1:17])
            _require(len(body) >= size and sum(count / 2**bits for bits, count in enumerate(counts, 1)) <= 1)
            _require(body[0] < 4 and max(body[17:size], default=0) <= 16)
            tables[body[0]] = body[1:size]
            body = body[size:]
    components, component, table, predictor, _, shift = segments[-1][1]
    _require(len(frame) == 9 and (components, component) == (1, frame[6]) and table >> 4 in tables)
    _require(1 <= predictor <= 7 and shift < frame[0])
    restart_interval = int.from_bytes(dict(segments).get(_DRI, b""))
    sound = holds_samples(scan, tables[table >> 4], samples, restart_interval)
    _require(sound, "the codestream does not add up to the image's size")


def _checked_jpeg_2000(codestream: bytes, shape: Shape) -> bytes:
    _require((start := codestream.find(_START_OF_J2K)) >= 0)
    codestream = codestream[start:]  # some encoders wrap it in JP2 boxes
    right, bottom, left, top, tile_width, tile_height, tile_left, tile_top = unpack_from(">8I", codestream, 8)
    components, depth, *subsampling = unpack_from(">H3B", codestream, 40)
    _require_image((bottom - top, right - left), components, (depth & 0x7F) + 1, shape)
    _require(subsampling == [1, 1] and tile_width and tile_height)
    tiles = ceil((right - tile_left) / tile_width) * ceil((bottom - tile_top) / tile_height)
    _require(tiles <= _MAX_TILES, f"the codestream has more than {_MAX_TILES} tiles")
    at = 2
    while (segment := unpack_from(">HH", codestream, at))[0] != _SOT:
        if segment[0] == _COD:  # every packet takes a byte, so their number bounds the decoder's tables and time
            packets = _least_packets(codestream[at + 4 : at + 2 + segment[1]], shape, tiles)
            _require(packets <= len(codestream), "the codestream is shorter than its header says")
        at += 2 + segment[1]
    return codestream


def _least_packets(coding_style: bytes, shape: Shape, tiles: int) -> int:
    layers, levels = unpack_from(">HxB", coding_style, 2)
    precincts = [
        (shape[0] >> (levels - level + (size >> 4))) * (shape[1] >> (levels - level + (size & 15)))
        for level, size in enumerate(coding_style[10 : 11 + levels])
    ]
    return layers * max(tiles, sum(precincts))


def _checked_rle(codestream: bytes, shape: Shape) -> bytes:
    count, *offsets = unpack_from("<16I", codestream)
    _require(count in (2, 4))
    pixels = shape[0] * shape[1]
    for at, end in zip(offsets[:count], (*offsets[1:count], len(codestream)), strict=True):
        _require(end <= len(codestream) and end - at <= 2 * pixels + 64, "the runs do not add up to the image's size")
        size = 0
        while at < end - 1:
            if (code := codestream[at]) < 128:
                size, at = size + code + 1, at + code + 2
            elif code > 128:
                size, at = size + 257 - code, at + 2
            else:
                at += 1
        _require(0 <= size - pixels <= _RLE_PADDING_BYTES, "the runs do not add up to the image's size")
    return codestream
