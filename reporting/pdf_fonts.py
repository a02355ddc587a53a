# mypy: disable-error-code="import-untyped"
"""Fonts for a patient's name in the PDF, whatever its script."""

import unicodedata
from functools import cache
from itertools import groupby
from xml.sax.saxutils import escape

from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfbase.ttfonts import TTFont

# These are not embedded: a PDF reader brings its own for them. Each has the character set that it covers.
_EAST_ASIAN = {"HeiseiKakuGo-W5": "shift_jis", "STSong-Light": "gbk", "HYGothic-Medium": "euc_kr"}


def printable(text: str) -> bool:
    """True for Latin, Greek, Cyrillic, Japanese, Chinese and Korean. Scripts that run leftwards are not laid out."""
    return all(map(_font_for, text))


def in_fonts(text: str) -> str:
    """As the markup of a paragraph, with "?" for each character that is not printable."""
    runs = ((font, "".join(run)) for font, run in groupby(" ".join(text.split()), _font_for))
    return "".join(f'<font name="{font}">{escape(run)}</font>' if font else "?" * len(run) for font, run in runs)


def _font_for(char: str) -> str | None:
    if unicodedata.bidirectional(char) in ("R", "AL") or unicodedata.category(char) == "Cc":
        return None
    if char.encode("cp1252", "ignore"):
        return "Helvetica"
    if ord(char) in _dejavu().face.charToGlyph:
        return str(_dejavu().fontName)
    return next((_registered(font) for font, codec in _EAST_ASIAN.items() if char.encode(codec, "ignore")), None)


@cache
def _dejavu() -> TTFont:
    from matplotlib import get_data_path  # slow to import, and most names do without

    pdfmetrics.registerFont(font := TTFont("DejaVuSans", f"{get_data_path()}/fonts/ttf/DejaVuSans.ttf"))
    return font


@cache
def _registered(east_asian: str) -> str:
    pdfmetrics.registerFont(UnicodeCIDFont(east_asian))
    return east_asian
