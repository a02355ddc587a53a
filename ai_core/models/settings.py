"""What a bundle holds besides its weights: how vessels are shown to them, and how their outputs are weighed."""

from enum import StrEnum
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field


class MultiTask(StrEnum):
    """The four configurations of Denzinger et al. 2020: what that network was taught."""

    WORST_SEGMENT = "worst-segment"
    CAD_RADS = "cad-rads"
    PLUS_STENOSIS = "plus-stenosis"
    PLUS_CALCIUM = "plus-calcium"


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Preprocessing(Stored):
    """The defaults are those of bundle formats 1 and 2, which did not record them."""

    convmixer_columns: Annotated[int, Field(ge=36, le=1024)] | None = 304  # None keeps the pixels square
    multi_task_window_hu: tuple[float, float] = (-324.0, 1176.0)


class Calibration(Stored):
    """The weights of the terms that `grading.estimate.Suspect` lists. The defaults serve where none were fitted."""

    presence: tuple[float, float, float, float, float, float] = (-4.5, 1.0, 10.0, -10.0, 0.0, 0.0)
    stenosis: tuple[float, float, float, float, float, float] = (0.0, 0.7, 0.15, 0.15, 0.0, 0.0)
    spread: tuple[Annotated[float, Field(gt=0)], Annotated[float, Field(ge=0)]] = (0.03, 0.4)
    occlusion: tuple[float, float, float] = (0.0, 30.0, 0.0)
    multi_task_thresholds: tuple[float, float, float, float, float] = (0.5, 1.5, 2.5, 3.5, 4.5)
