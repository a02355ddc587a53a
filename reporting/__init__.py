"""An Analysis and source headers in, DICOM objects and pictures out."""

from reporting.dicom.identity import is_own_result
from reporting.pages.sheet import Page
from reporting.results import Results, build_not_analysed, build_pages, build_results
from reporting.run import PreviousResult, ResultOptions, RunInfo

__all__ = [
    "Page",
    "PreviousResult",
    "ResultOptions",
    "Results",
    "RunInfo",
    "build_not_analysed",
    "build_pages",
    "build_results",
    "is_own_result",
]
