"""What tells one run's results from another's."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Literal, get_args

if TYPE_CHECKING:
    from pydicom import Dataset


@dataclass(frozen=True)
class PreviousResult:
    """The leading object of an earlier run: its SR, or its page when the study was not analysed."""

    study_instance_uid: str
    series_instance_uid: str
    sop_instance_uid: str
    sop_class_uid: str

    @classmethod
    def of(cls, result: Dataset) -> PreviousResult:
        uids = (result.StudyInstanceUID, result.SeriesInstanceUID, result.SOPInstanceUID, result.SOPClassUID)
        return cls(*map(str, uids))


SrClass = Literal["comprehensive", "enhanced", "comprehensive-3d"]


@dataclass(frozen=True)
class ResultOptions:
    """Which objects a run makes, besides the TID 1500 report and the pages."""

    sr_class: SrClass = "comprehensive"
    text_report: bool = True
    pdf: bool = False
    segmentation: bool = False

    def __post_init__(self) -> None:
        if self.sr_class not in get_args(SrClass):
            raise ValueError(f"sr_class is one of {', '.join(get_args(SrClass))}, not {self.sr_class!r}")


@dataclass(frozen=True)
class RunInfo:
    """A retry passes the same values and so gets the same objects; a new run needs a new `uid_seed`."""

    uid_seed: str
    number: int = 1
    created: datetime = field(default_factory=datetime.now)  # local time, when it has no zone
    replaces: tuple[PreviousResult, ...] = ()
    source_note: str = ""  # an ASCII sentence on the series and phase used
    options: ResultOptions = field(default_factory=ResultOptions)

    def __post_init__(self) -> None:
        if not self.uid_seed:
            raise ValueError("a run needs a uid_seed, or all runs would share their UIDs")
        if self.number < 1:
            raise ValueError(f"runs are numbered from 1, not {self.number}")
