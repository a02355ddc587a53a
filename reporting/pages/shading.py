"""From HU to grey, and from Grad-CAM to colour."""

from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage

from ai_core.geometry.arrays import Array
from reporting.pages import style

_USUAL_LUMEN_HU = 400.0
_FAT_FLOOR_HU = -200
_WIDE_HU = 1200

# Purple through red to yellow: lightness rises with the value, so the order survives without colour vision.
_HEAT_STOPS = np.array([(110, 30, 170), (200, 50, 120), (250, 130, 30), (255, 245, 70)])
_LEVELS = np.linspace(0, 1, 256)
_HEAT_COLOURS = np.stack([np.interp(_LEVELS, np.linspace(0.25, 1, 4), stops) for stops in _HEAT_STOPS.T], axis=1)
_HEAT_OPACITY = np.interp(_LEVELS, (0.15, 0.45), (0, 0.65))  # fixed, never scaled to the vessel's own maximum
_OUTLINED_FROM = 0.25
_HEAT_RGBA = np.column_stack([_HEAT_COLOURS, 255 * _HEAT_OPACITY]).round().astype(np.uint8)


@dataclass(frozen=True)
class Window:
    low_hu: int
    high_hu: int

    @classmethod
    def for_lumen(cls, lumen_hu: float | None) -> Window:
        """Fat stays darker than soft plaque, and the lumen is a light grey that calcium still stands out from."""
        return cls(_FAT_FLOOR_HU, 20 * round(max(400, 1.7 * (lumen_hu or _USUAL_LUMEN_HU)) / 20))

    @property
    def wide(self) -> Window:
        """Blooms less, so that the lumen shows within a stent or beside calcium."""
        return Window(self.low_hu - 100, 100 * round(max(_WIDE_HU, 1.7 * self.high_hu) / 100))

    def __str__(self) -> str:
        return f"W {self.high_hu - self.low_hu} / L {(self.high_hu + self.low_hu) // 2}"

    def picture(self, hu: Array, size: tuple[int, int]) -> Image.Image:
        levels = _enlarged((hu - self.low_hu) / (self.high_hu - self.low_hu), size, Image.Resampling.BICUBIC)
        return levels.convert("RGB")


SOFT_PLAQUE_WINDOW = Window(-120, 280)
UNENHANCED_WINDOW = Window(-200, 500)


def with_heat(picture: Image.Image, grad_cam: Array) -> Image.Image:
    """A copy of `picture` under a heat map of values from 0 to 1, which is stretched to cover it."""
    heat = _enlarged(grad_cam, picture.size, Image.Resampling.BILINEAR)
    heat.putpalette(_HEAT_RGBA.tobytes(), "RGBA")
    overlay = heat.convert("RGBA")
    shown = Image.composite(overlay.convert("RGB"), picture, overlay)
    # On a grey monitor, bright heat over an occlusion would pass for an open lumen if it had no outline.
    inside = np.asarray(heat) >= 255 * _OUTLINED_FROM
    shown.paste(style.INK, mask=Image.fromarray(inside & ~ndimage.binary_erosion(inside, border_value=1)))
    return shown


def heat_legend(size: tuple[int, int]) -> Image.Image:
    return with_heat(Image.new("RGB", size, (90, 90, 90)), _LEVELS[None])


def _enlarged(fractions: Array, size: tuple[int, int], resampling: Image.Resampling) -> Image.Image:
    """Clipped only afterwards, or the edge of whatever saturates would be blocky."""
    levels = np.ascontiguousarray(np.nan_to_num(fractions) * 255 + 0.5, np.float32)
    return Image.fromarray(levels).resize(size, resampling).convert("L")
