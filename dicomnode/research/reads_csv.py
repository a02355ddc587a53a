"""A spreadsheet of reads, saved as CSV."""

import csv
from dataclasses import dataclass
from io import StringIO
from itertools import dropwhile, islice
from pathlib import Path

from ai_core.errors import UnsuitableInput
from ai_core.evaluation.reads import Read
from ai_core.findings.segments import Segment
from dicomnode.research.grades import bare, parse_read, segment_named

MAX_BYTES = 20 * 2**20
_MOST_PROBLEMS = 10
_LAST_HEADING_ROW = 20
_HEADINGS = {
    **dict.fromkeys(("study", "folder", "file"), "study"),
    **dict.fromkeys(("patient", "patientid"), "patient"),
    **dict.fromkeys(("cadrads", "category"), "cad_rads"),
    **dict.fromkeys(("agatston", "agatstonscore", "calciumscore"), "agatston"),
}


@dataclass(frozen=True)
class ReadRow:
    number: int  # as the spreadsheet counts
    study: str
    patient: str  # may be empty
    read: Read


@dataclass(frozen=True)
class Reads:
    rows: tuple[ReadRow, ...]
    ignored_columns: tuple[str, ...]


def bad_reads(path: Path, problems: list[str]) -> UnsuitableInput:
    more = [f"and {len(problems) - _MOST_PROBLEMS} more"] * (len(problems) > _MOST_PROBLEMS)
    lines = [f"Cannot use the reads in {path}:", *(problem[:300] for problem in problems[:_MOST_PROBLEMS]), *more]
    return UnsuitableInput("bad_reads", "\n  ".join(lines))


def _columns(headings: list[str]) -> list[str | Segment | None]:
    return [_HEADINGS.get(bare(heading)) or segment_named(heading) for heading in headings]


def _are_headings(cells: list[str]) -> bool:
    columns = set(_columns(cells))
    return bool(columns & {"study", "patient"} and columns - {"study", "patient", "agatston", None})


def _filled_rows(path: Path) -> list[tuple[int, list[str]]]:
    """The headings and what is below them, with the rows' numbers. A title may stand above."""
    if path.stat().st_size > MAX_BYTES:
        raise bad_reads(path, [f"it is larger than {MAX_BYTES // 2**20} MiB"])
    try:
        text = path.read_text(encoding="utf-8-sig")
        for delimiter in ",;\t":
            if any(map(_are_headings, islice(csv.reader(StringIO(text), delimiter=delimiter), _LAST_HEADING_ROW))):
                rows = csv.reader(StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
                filled = ((n, [cell.strip() for cell in row]) for n, row in enumerate(rows, 1) if "".join(row).strip())
                return list(dropwhile(lambda row: not _are_headings(row[1]), filled))
    except UnicodeDecodeError:
        raise bad_reads(path, ['it is not UTF-8 text: save it as "CSV UTF-8"']) from None
    except csv.Error as error:
        raise bad_reads(path, [f"its quotation marks do not pair up, or a cell is too long ({error})"]) from None
    raise bad_reads(path, ["no row at its top names a column study or patient, with cad_rads or a segment"])


def _row(number: int, cells: list[str], columns: list[str | Segment | None]) -> ReadRow:
    if any(cells[len(columns) :]):
        raise ValueError("it has more cells than there are headings")
    values = dict(zip(columns, cells, strict=False))
    if not (study := values.get("study" if "study" in columns else "patient")):
        raise ValueError("it names no study")
    segments = [(column, text) for column, text in values.items() if isinstance(column, Segment)]
    read = parse_read(values.get("cad_rads", ""), segments, values.get("agatston", ""))
    return ReadRow(number, study, values.get("patient", ""), read)


def load_reads(path: Path) -> Reads:
    """Raises one error that names every row that is ambiguous."""
    (_, headings), *lines = _filled_rows(path)
    columns = _columns(headings)
    if twice := [
        heading for heading, column in zip(headings, columns, strict=True) if column and columns.count(column) > 1
    ]:
        raise bad_reads(path, [f"the columns {', '.join(map(repr, twice))} mean the same"])
    rows: dict[str, ReadRow] = {}
    problems = []
    for number, cells in lines:
        try:
            row = _row(number, cells, columns)
            first = rows.setdefault(row.study.casefold(), row)
            if (first.patient, first.read) != (row.patient, row.read):
                raise ValueError(f"it differs from row {first.number}, which names the same study")
        except ValueError as error:
            problems.append(f"row {number}: {error}")
    if problems or not rows:
        raise bad_reads(path, problems or ["it has no row below the headings"])
    return Reads(
        tuple(rows.values()), tuple(h for h, column in zip(headings, columns, strict=True) if h and not column)
    )
