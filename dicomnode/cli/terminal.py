"""Printing. Text from DICOM headers is never taken for markup or for a terminal's control sequence."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import repeat
from time import localtime, strftime
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.table import Column, Table
from rich.text import Text

from ai_core.errors import ProductError

_MOST_ROWS_LAID_OUT = 200  # rich takes half a millisecond for each
_WIDTH_IN_A_PIPE = 1000  # so that a row stays one line for grep


def say(*lines: str, error: bool = False) -> None:
    for line in lines:
        _console(error).print(_text(line), soft_wrap=True)


def print_error(error: ProductError) -> None:
    say(*f"Error ({error.code}): {error.message}".split("\n"), error=True)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    rows = list(rows)
    if len(rows) > _MOST_ROWS_LAID_OUT:
        _print_long_table([headings, *rows])
        return
    table = Table(*(Column(heading, overflow="fold") for heading in headings), box=box.SIMPLE_HEAD, show_edge=False)
    for row in rows:
        table.add_row(*map(_text, row))
    _console().print(table)


def _print_long_table(rows: list[Sequence[object]]) -> None:
    columns = []
    for column in zip(*rows, strict=True):
        cells = ["" if value is None else str(value) for value in column]
        cells = cells if "".join(cells).isprintable() else list(map(printable, cells))
        columns.append(map(str.ljust, cells, repeat(max(map(len, cells)))))
    print(_encodable(" " + "\n ".join(map("   ".join, zip(*columns, strict=True)))))


def local_time(stamp: str | None) -> str:
    return strftime("%Y-%m-%d %H:%M:%S", localtime(datetime.fromisoformat(stamp).timestamp())) if stamp else ""


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Shows the present stage on standard error: with a spinner in a terminal, and as plain lines elsewhere."""
    console = _console(error=True)
    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as display:
        task = display.add_task("")

        def show(stage: str) -> None:
            if not console.is_terminal and stage != display.tasks[0].description:
                say(f"{stage} ...", error=True)
            display.update(task, description=stage)

        yield show


def _console(error: bool = False) -> Console:
    stream = sys.stderr if error else sys.stdout
    return Console(file=stream, width=None if stream.isatty() else _WIDTH_IN_A_PIPE)


def printable(text: str) -> str:
    return text if text.isprintable() else "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def _text(value: object) -> Text:
    return Text(_encodable(printable("" if value is None else str(value))))


def _encodable(text: str) -> str:
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)
