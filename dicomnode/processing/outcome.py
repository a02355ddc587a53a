"""What processing a study gives, as plain values that can cross a process boundary."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from ai_core.errors import ProductError


class Ending(StrEnum):
    REPORTED = "reported"  # with any category, N too
    REFUSED = "refused"  # it looks like a CCTA, but is unsuitable
    SKIPPED = "skipped"  # it does not look like a CCTA
    FAILED = "failed"
    UNCHANGED = "unchanged"  # an earlier report already covers these images


@dataclass(frozen=True)
class SeriesVerdict:
    series_instance_uid: str
    number: int | None
    description: str
    code: str  # "used", "used_for_calcium", or why not
    reason: str


@dataclass(frozen=True)
class ResultFile:
    content: bytes
    series_instance_uid: str
    sop_instance_uid: str
    sop_class_uid: str


@dataclass(frozen=True)
class History:
    """What earlier reports on the study looked at, by stack key."""

    used_key: str = ""  # by the latest one: `Attempt.key`
    conclusive: bool = False  # its category was not N
    tried_keys: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Outcome:
    ending: Ending
    series: tuple[SeriesVerdict, ...] = ()
    input_key: str = ""  # of the stacks that were used, or of the one that came closest
    tried_keys: tuple[str, ...] = ()
    incomplete: bool = False  # images seem to be missing, and could change the outcome
    findings: dict[str, Any] | None = None  # findings.json, when reported
    error: ProductError | None = None  # when refused, skipped or failed
    objects: tuple[ResultFile, ...] = ()  # the leading object first
