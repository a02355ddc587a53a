"""An Analysis and source headers in, DICOM objects and pictures out.

Each name is imported when it is first asked for, so that the settings can hold `ResultOptions` without every command
waiting for highdicom, SciPy and numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from reporting.dicom.identity import is_own_result as is_own_result
    from reporting.pages.order import build_pages as build_pages
    from reporting.pages.sheet import Page as Page
    from reporting.results import Results as Results
    from reporting.results import build_not_analysed as build_not_analysed
    from reporting.results import build_results as build_results
    from reporting.run import PreviousResult as PreviousResult
    from reporting.run import ResultOptions as ResultOptions
    from reporting.run import RunInfo as RunInfo
    from reporting.sr.reader import read_report as read_report
else:
    _HOMES = {
        "is_own_result": "dicom.identity",
        "build_pages": "pages.order",
        "Page": "pages.sheet",
        **dict.fromkeys(("Results", "build_not_analysed", "build_results"), "results"),
        **dict.fromkeys(("PreviousResult", "ResultOptions", "RunInfo"), "run"),
        "read_report": "sr.reader",
    }
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
