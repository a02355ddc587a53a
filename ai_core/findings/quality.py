"""How good the images are, as a reader would state it."""

from dataclasses import dataclass
from enum import StrEnum


class Rating(StrEnum):
    GOOD = "good"
    LIMITED = "limited"
    POOR = "poor"


@dataclass(frozen=True)
class ImageQuality:
    aorta_hu: float
    noise_hu: float  # the standard deviation in the aortic root
    unreadable_share: float  # of the traced length of the main segments; 1 when none was traced

    @property
    def signal_to_noise(self) -> float:
        return self.aorta_hu / max(self.noise_hu, 1.0)

    @property
    def rating(self) -> Rating:
        if self.unreadable_share > 0.25 or self.signal_to_noise < 5:
            return Rating.POOR
        limited = self.unreadable_share > 0.03 or self.signal_to_noise < 8 or self.aorta_hu < 250
        return Rating.LIMITED if limited else Rating.GOOD
