"""As much of PDF 1.5 as a report needs: Helvetica text, rules and JPEG pictures. Equal content gives equal bytes."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from io import BytesIO

from PIL import Image

from reporting import wording

_JPEG_QUALITY = 80
_FONTS = b" ".join(
    b"/%s << /Type /Font /Subtype /Type1 /BaseFont /%s /Encoding /WinAnsiEncoding >>" % names
    for names in ((b"Plain", b"Helvetica"), (b"Bold", b"Helvetica-Bold"))
)


@dataclass
class PdfPage:
    """Lengths are in points, and positions are from the top left corner."""

    width: int
    height: int
    commands: list[bytes] = field(default_factory=list)
    pictures: list[Image.Image] = field(default_factory=list)

    def text(self, x: float, baseline: float, text: str, size: float, bold: bool = False) -> None:
        """A letter that the font lacks is drawn without its accent or as "?", but is searched and copied as itself."""
        drawn = b"".join(char.encode("cp1252", "ignore") or wording.plain(char).encode() for char in text)
        font, y = b"Bold" if bold else b"Plain", self.height - baseline
        shown = b"<%s> Tj" % drawn.hex().encode()
        if drawn.decode("cp1252") != text:
            shown = b"/Span << /ActualText %s >> BDC %s EMC" % (_unicode(text), shown)
        self.commands.append(b"BT /%s %.1f Tf %.1f %.1f Td %s ET" % (font, size, x, y, shown))

    def rule(self, x: float, y: float, width: float) -> None:
        self.commands.append(b"q 0.6 g %.1f %.1f %.1f 0.5 re f Q" % (x, self.height - y, width))

    def picture(self, x: float, top: float, height: float, image: Image.Image) -> None:
        place = (height * image.width / image.height, height, x, self.height - top - height)
        self.commands.append(b"q %.1f 0 0 %.1f %.1f %.1f cm /Picture%d Do Q" % (*place, len(self.pictures)))
        self.pictures.append(image)


def encoded(pages: Sequence[PdfPage], title: str) -> bytes:
    objects = [b"<< /Type /Catalog /Pages 2 0 R /Lang (en) >>", b"", b"<< /Title %s >>" % _unicode(title)]

    def add(content: bytes) -> bytes:
        objects.append(content)
        return b"%d 0 R" % len(objects)

    kids = []
    for page in pages:
        pictures = b" ".join(b"/Picture%d %s" % (i, add(_jpeg(image))) for i, image in enumerate(page.pictures))
        contents = add(_stream(b"/Filter /FlateDecode", zlib.compress(b"\n".join(page.commands))))
        resources = b"/Resources << /Font << %s >> /XObject << %s >> >>" % (_FONTS, pictures)
        size = b"/MediaBox [0 0 %d %d]" % (page.width, page.height)
        kids.append(add(b"<< /Type /Page /Parent 2 0 R %s %s /Contents %s >>" % (size, resources, contents)))
    objects[1] = b"<< /Type /Pages /Kids [%s] /Count %d >>" % (b" ".join(kids), len(kids))

    file, table = bytearray(b"%PDF-1.5\n%\xe2\xe3\xcf\xd3\n"), [b"0000000000 65535 f \n"]
    for number, content in enumerate(objects, 1):
        table.append(b"%010d 00000 n \n" % len(file))
        file += b"%d 0 obj\n%s\nendobj\n" % (number, content)
    trailer = b"trailer\n<< /Size %d /Root 1 0 R /Info 3 0 R >>\nstartxref\n%d\n%%%%EOF\n" % (len(table), len(file))
    return b"%sxref\n0 %d\n%s%s" % (file, len(table), b"".join(table), trailer)


def _unicode(text: str) -> bytes:
    return b"<feff%s>" % text.encode("utf-16-be", "replace").hex().encode()


def _stream(entries: bytes, content: bytes) -> bytes:
    return b"<< %s /Length %d >>\nstream\n%s\nendstream" % (entries, len(content), content)


def _jpeg(image: Image.Image) -> bytes:
    image.save(buffer := BytesIO(), "JPEG", quality=_JPEG_QUALITY, subsampling=0, optimize=True)
    entries = b"/Type /XObject /Subtype /Image /Width %d /Height %d /ColorSpace /DeviceRGB /BitsPerComponent 8"
    return _stream(entries % image.size + b" /Filter /DCTDecode", buffer.getvalue())
