"""Exports: rows as CSV or JSON, to standard output or to a private file."""

import csv
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal, TextIO

import typer

ExportFormat = Annotated[
    Literal["csv", "json"] | None, typer.Option("--format", help="By default JSON if --out ends in .json, else CSV.")
]
ExportFile = Annotated[
    Path | None, typer.Option("--out", metavar="FILE", dir_okay=False, help="Instead of standard output.")
]
_FORMULA = re.compile(r'(^|;)(?=[\s"]*[-=+@\uff0d\uff1d\uff0b\uff20])')  # some locales split cells at semicolons


def wants_json(form: str | None, out: Path | None, as_json: bool) -> bool:
    return as_json or (form == "json" if form else bool(out and out.suffix.lower() == ".json"))


def write_csv(out: Path | None, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """A file starts with the byte order mark by which Excel knows UTF-8."""
    with _opened(out, "utf-8-sig") as stream:
        writer = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows([_as_text(row.get(column)) for column in columns] for row in rows)


def write_json(out: Path | None, rows: Iterable[Mapping[str, Any]]) -> None:
    """An array with an item on each line."""
    with _opened(out, "utf-8") as stream:
        stream.write("[")
        for number, row in enumerate(rows):
            stream.write(f"{',' if number else ''}\n{json.dumps(row)}")
        stream.write("\n]\n")


def _as_text(value: Any) -> Any:
    """Neither a formula for a spreadsheet nor a control sequence for a terminal."""
    if not isinstance(value, str):
        return value
    from dicomnode.cli.terminal import printable

    return _FORMULA.sub(r"\1'", printable(value))


@contextmanager
def _opened(out: Path | None, encoding: str) -> Iterator[TextIO]:
    if out is None:
        yield sys.stdout
        return
    with open(out, "w", encoding=encoding, newline="", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        yield file
