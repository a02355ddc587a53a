"""Commands on the audit trail."""

from typing import Annotated, Any

import typer

from dicomnode.cli.options import TABLE_ROWS, AsJson, ConfigFile, Limit, node_data, operator, say_if_cut
from dicomnode.cli.writing import ExportFile, ExportFormat, wants_json, write_csv, write_json

app = typer.Typer(no_args_is_help=True, help="Read, check and export the audit trail.")


@app.command("list")
def list_(
    config: ConfigFile = None,
    case: Annotated[str | None, typer.Option("--case", metavar="CASE", help="Only this case's entries.")] = None,
    limit: Limit = None,
    as_json: AsJson = False,
) -> None:
    """List who did what, oldest first."""
    from dicomnode.cli.terminal import print_json
    from dicomnode.database.filters import CASE_ID, cases_named, find_case
    from dicomnode.database.views import list_audit

    most = limit or (None if as_json else TABLE_ROWS)
    with node_data(config) as (_, database), database.read() as session:
        if case is not None and CASE_ID.fullmatch(case) and not cases_named(session, case):
            entries = list_audit(session, int(case), most)  # a deleted case has only its id left
        else:
            entries = list_audit(session, None if case is None else find_case(session, case).id, most)
    (print_json if as_json else print_entries)(entries)
    if not as_json:
        say_if_cut(len(entries), limit)


@app.command()
def verify(config: ConfigFile = None) -> None:
    """Check that no entry was changed or removed."""
    from dicomnode.cli.terminal import say
    from dicomnode.database import audit

    with node_data(config) as (_, database), database.read() as session:
        end = audit.verify(session)
    say(f"The audit trail is intact: {end.entries} entries, last digest {end.digest or 'none'}.")


@app.command()
def export(
    config: ConfigFile = None, form: ExportFormat = None, as_json: AsJson = False, out: ExportFile = None
) -> None:
    """Export the whole trail as CSV or JSON.

    It has all that is needed to check its hashes elsewhere.
    """
    from dicomnode.database import audit

    with node_data(config) as (_, database):
        with database.write() as session:
            audit.record(session, operator(), "audit_exported")
        with database.read() as session:
            if wants_json(form, out, as_json):
                write_json(out, audit.exported(session))
            else:
                write_csv(out, (*audit.SEALED, "digest"), audit.exported(session))


def print_entries(entries: list[dict[str, Any]]) -> None:
    from dicomnode.cli.terminal import local_time, print_table

    def row(entry: dict[str, Any]) -> tuple[object, ...]:
        detail = " ".join(f"{key}={value}" for key, value in entry["detail"].items())
        return entry["number"], local_time(entry["at"]), entry["actor"], entry["action"], entry["case_id"], detail

    print_table(("Entry", "Time", "Actor", "Action", "Case", "Detail"), map(row, entries))
