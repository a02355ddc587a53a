"""Commands on the audit trail."""

from typing import Annotated, Any

import typer

from dicomnode.cli.options import AsJson, ConfigFile, Limit, node_data

app = typer.Typer(no_args_is_help=True, help="Read and check the audit trail.")


@app.command("list")
def list_(
    config: ConfigFile = None,
    case: Annotated[str | None, typer.Option("--case", metavar="CASE", help="Only this case's entries.")] = None,
    limit: Limit = None,
    as_json: AsJson = False,
) -> None:
    """List who did what, oldest first."""
    from dicomnode.cli.terminal import print_json
    from dicomnode.database.views import find_case, list_audit

    with node_data(config) as (_, database), database.read() as session:
        entries = list_audit(session, None if case is None else find_case(session, case).id, limit)
    (print_json if as_json else print_entries)(entries)


@app.command()
def verify(config: ConfigFile = None) -> None:
    """Check that no entry was changed or removed."""
    from dicomnode.cli.terminal import say
    from dicomnode.database import audit

    with node_data(config) as (_, database), database.read() as session:
        end = audit.verify(session)
    say(f"The audit trail is intact: {end.entries} entries, last digest {end.digest or 'none'}.")


def print_entries(entries: list[dict[str, Any]]) -> None:
    from dicomnode.cli.terminal import local_time, print_table

    def row(entry: dict[str, Any]) -> tuple[object, ...]:
        detail = " ".join(f"{key}={value}" for key, value in entry["detail"].items())
        return entry["number"], local_time(entry["at"]), entry["actor"], entry["action"], entry["case_id"], detail

    print_table(("Entry", "Time", "Actor", "Action", "Case", "Detail"), map(row, entries))
