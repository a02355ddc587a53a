"""Logging that is free of patient data: case ids and error codes, never header values."""

import json
import logging
import traceback
import warnings
from datetime import UTC, datetime
from typing import Any, Literal

LogFormat = Literal["text", "json"]


def configure_logging(level: int = logging.INFO, log_format: LogFormat = "text") -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Json() if log_format == "json" else _Text())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("dicomnode").setLevel(level)
    logging.getLogger("dbos").addHandler(logging.NullHandler())  # or DBOS adds its own, with another formatter
    silence_dicom_libraries()


def about(case: int | None = None, code: str | None = None) -> dict[str, Any]:
    """The `extra` of a log call."""
    return {"about": {name: value for name, value in (("case", case), ("code", code)) if value is not None}}


def silence_dicom_libraries() -> None:
    """They quote header values in their complaints. What matters is reported by the product, with a code."""
    for library in ("pydicom", "pynetdicom", "highdicom"):
        logging.getLogger(library).setLevel(logging.CRITICAL)
        warnings.filterwarnings("ignore", module=library)


def where_raised(error: BaseException) -> str:
    """A traceback without the exception's message, which may quote a header."""
    return "".join(["Traceback:\n", *traceback.format_tb(error.__traceback__), type(error).__name__])


def _fields(record: logging.LogRecord) -> dict[str, Any]:
    fields = {"level": record.levelname, "message": record.getMessage(), **getattr(record, "about", {})}
    if record.exc_info and record.exc_info[1]:
        fields["traceback"] = where_raised(record.exc_info[1])
    return fields


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = _fields(record)
        parts = {"level": " {} ", "case": "case {}: ", "message": "{}", "code": " ({})", "traceback": "\n{}"}
        said = (form.format(fields[name]) for name, form in parts.items() if name in fields)
        return self.formatTime(record) + "".join(said)


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        return json.dumps({"time": time} | _fields(record))
