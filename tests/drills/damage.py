"""Ways to damage one DICOM file. Each takes its bytes and a random generator, and gives other bytes."""

import zlib
from io import BytesIO

from pydicom import dcmread, dcmwrite
from pydicom.dataelem import RawDataElement
from pydicom.uid import DeflatedExplicitVRLittleEndian

_PREAMBLE = 128
_PIXEL_TAGS = b"\xe0\x7f\x10\x00", b"\x7f\xe0\x00\x10"
_EXTREMES = b"\0\0\0\0", b"\xff\xff\xff\xff", b"\xfe\xff\xff\x7f", b"\x7f\xff", b"\0\0", b"\xff\xd9", b"\x01\0"
_TEXTS = b"", b"0 ", b"-1", b"nan ", b"1e300 ", b"1e-300", b"99999999", b"1\\2 ", b"abc ", b"\xff\x1b$B", b"9" * 400


def _pixels_at(content):
    found = max(content.rfind(tag) for tag in _PIXEL_TAGS)
    return found if found > 0 else (_PREAMBLE + len(content)) // 2


def _scattered(content, rng, start, stop):
    changed = bytearray(content)
    for at in rng.integers(start, min(stop, len(content)), rng.integers(1, 5)):
        changed[at] ^= 1 << rng.integers(8) if rng.random() < 0.5 else rng.integers(1, 256)
    return bytes(changed)


def _pick(rng, options):
    return options[rng.integers(len(options))]


def truncated(content, rng):
    return content[: rng.integers(_pick(rng, (_pixels_at(content), len(content))))]


def header_bytes(content, rng):
    return _scattered(content, rng, _PREAMBLE, _pixels_at(content))


def codestream_header(content, rng):
    """The start of the pixel data, or of one of its fragments."""
    start = _pixels_at(content)
    fragment = content.find(b"\xfe\xff\x00\xe0", rng.integers(start, len(content)))
    start = max(start, fragment)
    return _scattered(content, rng, start, start + 130)


def pixel_bytes(content, rng):
    return _scattered(content, rng, _pixels_at(content), len(content))


def extreme_number(content, rng):
    """It may land on a length, a size or a marker."""
    pixels_at, word = _pixels_at(content), _pick(rng, _EXTREMES)
    at = rng.integers(*_pick(rng, ((_PREAMBLE, pixels_at), (pixels_at, pixels_at + 130))))
    return content[:at] + word + content[at + len(word) :]


def block(content, rng):
    """A stretch is lost, doubled, zeroed or overwritten, as by a failing disc."""
    at, size = rng.integers(len(content)), 2 ** rng.integers(13)
    stretch = content[at : at + size]
    other = _pick(rng, (b"", stretch * 2, bytes(len(stretch)), rng.bytes(len(stretch))))
    return content[:at] + other + content[at + size :]


def attribute(content, rng):
    """A well-formed file with one attribute, at any depth, removed or given an absurd value."""
    holder = image = dcmread(BytesIO(content))
    while (element := _pick(rng, list(holder))).VR == "SQ" and element.value and rng.random() < 0.9:
        if not len(item := _pick(rng, element.value)):
            break
        holder = item
    if element.VR in ("SQ", "OB", "OW") or rng.random() < 0.25:
        del holder[element.tag]
    else:
        value = _pick(rng, _EXTREMES if element.VR in ("US", "SS", "UL", "FL", "FD") else _TEXTS)
        holder._dict[element.tag] = RawDataElement(element.tag, "UN", len(value), value, 0, *image.original_encoding)
    try:
        dcmwrite(buffer := BytesIO(), image)
    except Exception:  # pydicom cannot write everything that it is told to
        return attribute(content, rng)
    return buffer.getvalue()


KINDS = truncated, header_bytes, codestream_header, pixel_bytes, extreme_number, block, attribute


def damaged(content, syntax, kind, rng):
    """A deflated file is damaged before deflation as often as after it."""
    if syntax != DeflatedExplicitVRLittleEndian or kind is attribute or rng.random() < 0.5:
        return kind(content, rng)
    meta_end = 144 + int.from_bytes(content[140:144], "little")
    plain = kind(content[:meta_end] + zlib.decompress(content[meta_end:], -zlib.MAX_WBITS), rng)
    return plain[:meta_end] + zlib.compress(plain[meta_end:], wbits=-zlib.MAX_WBITS)
