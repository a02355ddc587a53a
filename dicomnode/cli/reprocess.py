"""The command `reprocess`."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ai_core.errors import ProductError
from dicomnode.cli.filters import OptionalCase, narrowed, not_blank, with_filters
from dicomnode.cli.options import AsJson, ConfigFile, node_data, operator, say_if_idle

if TYPE_CHECKING:
    from dicomnode.database.engine import Database
    from dicomnode.database.filters import CaseFilter
    from dicomnode.service.reprocessing import Request
    from dicomnode.settings import Settings

Row = dict[str, Any]  # what became of one case


@with_filters
def reprocess(
    wanted: CaseFilter,
    name: OptionalCase = None,
    config: ConfigFile = None,
    every: Annotated[bool, typer.Option("--all", help="Every case, instead of CASE or a filter.")] = False,
    series: Annotated[
        str | None,
        typer.Option(metavar="NUMBER|UID", callback=not_blank, help="Analyse this series instead of the best one."),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="BUNDLE", callback=not_blank, help="A folder or an id from `models list`, for these runs."
        ),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Store nothing and send nothing.")] = False,
    compare: Annotated[
        bool, typer.Option("--compare", help="Show how the findings change. With --dry-run, analyses here and now.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Analyse cases again, each as a new run.

    Naming a case also releases it if it is held, and ends its wait if it is receiving. A filter passes over those.
    """
    from dicomnode.cli.terminal import print_json
    from dicomnode.database.filters import CaseFilter
    from dicomnode.database.tables import Case
    from dicomnode.service import reprocessing
    from dicomnode.service.models import ModelStore

    if name is None and not every and wanted == CaseFilter():
        raise typer.BadParameter("give CASE, a filter or --all")
    with node_data(config) as (settings, database):
        with database.read() as session:
            case_ids = session.scalars(narrowed(session, wanted, name).select(Case.id)).all()[::-1]
        store = ModelStore(settings.data_dir)
        bundle = store.checked(model, settings.engine) if model else None
        request = reprocessing.Request(operator(), series, by_name=name is not None)
        act: Callable[[int], Row]
        if not dry_run:
            act = partial(reprocessing.queue, database, request, store.add(bundle) if bundle else None)
        elif compare:
            act = _trial(settings, database, request, bundle.folder if bundle else store.active)
        else:
            act = partial(reprocessing.preview, database, request)
        rows = [_shown(row, as_json) for row in _each(case_ids, act, strict=name is not None)]
        queued = [row for row in rows if "run" in row]
        if queued and not say_if_idle(settings, database) and compare:
            for row in queued:
                row |= _shown({"case": row["case"]} | reprocessing.wait_for(database, row["case"], row["run"]), as_json)
    if as_json:
        print_json(rows)
    elif name is None:
        _summarise(rows, "could be reprocessed" if dry_run else "queued")


def _trial(settings: Settings, database: Database, request: Request, bundle: Path) -> Callable[[int], Row]:
    from dicomnode.logs import silence_dicom_libraries
    from dicomnode.processing.analyzer import load_analyzer
    from dicomnode.service import reprocessing

    silence_dicom_libraries()
    analyzer = load_analyzer(settings.device, bundle, settings.engine)
    return partial(reprocessing.try_out, database, request, settings.data_dir, analyzer)


def _each(case_ids: Iterable[int], act: Callable[[int], Row], strict: bool) -> Iterator[Row]:
    from dicomnode.database.engine import DatabaseFault

    for case_id in case_ids:
        try:
            yield {"case": case_id} | act(case_id)
        except ProductError as error:
            if strict or isinstance(error, DatabaseFault):
                raise
            yield {"case": case_id, "passed_over": error.code, "reason": error.message}


def _shown(row: Row, as_json: bool) -> Row:
    from dicomnode.cli.findings import print_changes
    from dicomnode.cli.terminal import say

    if as_json:
        return row
    if "passed_over" in row:
        say(f"Passed over case {row['case']} ({row['passed_over']}): {row['reason']}")
    elif "run" in row:
        say(f"Queued run {row['run']} of case {row['case']}.")
    elif "changes" in row:
        say("", f"Case {row['case']}: {row['outcome']}")
        print_changes(row["changes"])
    else:
        say(f"Would reprocess case {row['case']}.")
    return row


def _summarise(rows: list[Row], what: str) -> None:
    from dicomnode.cli.terminal import say

    say(f"{sum('passed_over' not in row for row in rows)} of {len(rows)} matching cases {what}.")
