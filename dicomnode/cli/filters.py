"""The options that pick cases, for every command that works on several."""

from annotationlib import Format
from collections.abc import Callable
from datetime import datetime
from functools import wraps
from inspect import Parameter, signature
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from dicomnode.cli.options import Limit
from dicomnode.database.states import State
from dicomnode.loading import for_good

if TYPE_CHECKING:
    from sqlalchemy.orm import Session

    from dicomnode.database.filters import CaseFilter

OptionalCase = Annotated[
    str | None, typer.Argument(metavar="CASE", help="A case id, accession number or Study Instance UID.")
]


def _day(meaning: str) -> Any:
    return Annotated[datetime | None, typer.Option(formats=["%Y-%m-%d", "%Y%m%d"], metavar="DAY", help=meaning)]


def _text(meaning: str) -> Any:
    return Annotated[str | None, typer.Option(metavar="TEXT", help=meaning, callback=not_blank)]


def not_blank(value: str | None) -> str | None:
    """An unset shell variable must not match every case."""
    if value is not None and not value.strip():
        raise typer.BadParameter("must not be empty")
    return value and value.strip()


_OPTIONS = {
    "state": Annotated[State | None, typer.Option("--state", metavar="STATE", help=f"One of {', '.join(State)}.")],
    "category": Annotated[
        Literal["0", "1", "2", "3", "4", "4A", "4B", "5", "N"] | None,
        typer.Option(case_sensitive=False, metavar="TEXT", help="The latest run's category, such as 2, 4, 4A or N."),
    ],
    "patient": _text("The patient's id, or a part of the name."),
    "accession": _text("The accession number."),
    "since": _day("Received on or after this day, such as 2026-03-31."),
    "until": _day("Received on or before this day."),
    "study_date": _day("Scanned on this day."),
    "limit": Limit,
}


def with_filters(command: Callable[..., None]) -> Callable[..., None]:
    """Replaces the command's parameter `wanted` by the options that make it up."""

    @wraps(command)
    def with_options(**values: Any) -> None:
        with for_good():
            from dicomnode.database.filters import CaseFilter

        command(wanted=CaseFilter(**{name: values.pop(name) for name in _OPTIONS}), **values)

    declared = signature(command, annotation_format=Format.FORWARDREF)  # `CaseFilter` is not imported yet
    own = [each for each in declared.parameters.values() if each.name != "wanted"]
    added = [Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=kind) for name, kind in _OPTIONS.items()]
    with_options.__signature__ = declared.replace(parameters=own + added)  # type: ignore[attr-defined]
    with_options.__annotations__ = {each.name: each.annotation for each in own + added}
    return with_options


def narrowed(session: Session, wanted: CaseFilter, name: str | None) -> CaseFilter:
    from dataclasses import replace

    from dicomnode.database.filters import find_case

    return wanted if name is None else replace(wanted, case_id=find_case(session, name).id)
