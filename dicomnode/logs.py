"""Logging that is free of patient data: case ids and error codes, never header values."""

import logging
import traceback
import warnings
from typing import Any


def configure_logging(level: int = logging.INFO) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("dicomnode").setLevel(level)
    logging.getLogger("dbos").addHandler(logging.NullHandler())  # or DBOS adds its own, with another formatter
    silence_dicom_libraries()


def silence_dicom_libraries() -> None:
    """They quote header values in their complaints. What matters is reported by the product, with a code."""
    for library in ("pydicom", "pynetdicom", "highdicom"):
        logging.getLogger(library).setLevel(logging.CRITICAL)
        warnings.filterwarnings("ignore", module=library)


def where_raised(error: BaseException) -> str:
    """A traceback without the exception's message, which may quote a header."""
    return "".join(["Traceback:\n", *traceback.format_tb(error.__traceback__), type(error).__name__])


class _Formatter(logging.Formatter):
    def formatException(self, exc_info: Any) -> str:
        return where_raised(exc_info[1]) if exc_info[1] else ""
