"""What is known of a study, from a reader or from the simulator, and how studies are split by patient."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ai_core.findings.cad_rads import category_of, percents_of
from ai_core.findings.segments import Segment
from ai_core.geometry.arrays import Points
from ai_core.grading.straightened import Straightened

_AGATSTON_GRADE_STARTS = (0.5, 10.5, 100.5, 400.5)


def calcification_grade(agatston: float) -> int:
    """0 to 4, for Agatston 0, 1-10, 11-100, 101-400 and more. These are not CAD-RADS P1-P4."""
    return int(np.digitize(agatston, _AGATSTON_GRADE_STARTS))


@dataclass(frozen=True)
class SegmentRead:
    """The worst stenosis lies from `low` to `high` percent, within one CAD-RADS class."""

    low: int
    high: int
    calcified: bool | None = None
    lesion_mm: Points | None = field(default=None, compare=False)  # where it is obstructive

    @classmethod
    def of_class(cls, category: int) -> SegmentRead:
        return cls(*percents_of(category))

    @property
    def category(self) -> int:
        return category_of(self.low)


@dataclass(frozen=True)
class Read:
    """Any part may be unknown. Categories run from 0 to 5, with 4A and 4B as one."""

    category: int | None = None
    segments: Mapping[Segment, SegmentRead] = field(default_factory=dict)
    agatston: float | None = None

    @property
    def worst_known(self) -> int:
        return max([self.category or 0, *(each.category for each in self.segments.values())])


@dataclass(frozen=True, eq=False)
class ReadStudy:
    patient: str
    fingerprint: str  # of its voxels
    study: Straightened  # with no tree, if the study was refused
    read: Read


def deal(studies: Sequence[ReadStudy], folds: int) -> list[int]:
    """A fold for each study: the same for all of a patient's, and stratified by the patient's worst category."""
    first_patient: dict[str, str] = {}  # the same images under two names are one patient's
    same = {s.patient: first_patient.setdefault(s.fingerprint, s.patient) for s in studies}
    worst: dict[str, int] = {}
    for each in studies:
        worst[same[each.patient]] = max(worst.get(same[each.patient], 0), each.read.worst_known)
    shuffled = np.random.default_rng(0).permutation(sorted(worst)).tolist()
    fold = {patient: turn % folds for turn, patient in enumerate(sorted(shuffled, key=worst.__getitem__))}
    return [fold[same[each.patient]] for each in studies]
