"""Commands on the node's cases: `cases list`, `cases show`, `reprocess` and `resend`."""

from getpass import getuser
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dicomnode.cli.audit import print_entries
from dicomnode.cli.options import AsJson, CaseName, ConfigFile, Limit, node_data
from dicomnode.database.states import State

if TYPE_CHECKING:
    from dicomnode.database.engine import Database

app = typer.Typer(no_args_is_help=True, help="Look at the studies that the node has received.")


@app.command("list")
def list_(
    config: ConfigFile = None,
    state: Annotated[State | None, typer.Option(help="Only cases in this state.")] = None,
    limit: Limit = None,
    as_json: AsJson = False,
) -> None:
    """List the cases, newest first."""
    from dicomnode.cli.terminal import local_time, print_json, print_table
    from dicomnode.database.views import list_cases

    with node_data(config) as (_, database), database.read() as session:
        cases = list_cases(session, state, limit)
    if as_json:
        print_json(cases)
        return
    keys = ("patient_id", "accession_number", "state", "cad_rads_text", "code")
    rows = ((case["id"], local_time(case["created_at"]), *(case[key] for key in keys)) for case in cases)
    print_table(("Case", "Received", "Patient ID", "Accession", "State", "Result", "Code"), rows)


@app.command()
def show(name: CaseName, config: ConfigFile = None, as_json: AsJson = False) -> None:
    """Show a case's series, runs, findings and timeline."""
    from dicomnode.cli.terminal import print_json
    from dicomnode.database.views import describe_case, find_case

    with node_data(config) as (_, database), database.read() as session:
        case = describe_case(session, find_case(session, name))
    (print_json if as_json else _print_case)(case)


def reprocess(name: CaseName, config: ConfigFile = None) -> None:
    """Analyse a case again, as a new run.

    This also releases a held case, and ends the wait of one that is still receiving.
    """
    from dicomnode.database.cases import queue_run
    from dicomnode.database.views import find_case

    with node_data(config) as (_, database):
        with database.write() as session:
            case = find_case(session, name)
            run = queue_run(session, case, requested_by=_operator())
        _confirm(database, f"Queued run {run.number} of case {case.id}.")


def resend(
    name: CaseName,
    config: ConfigFile = None,
    destination: Annotated[str | None, typer.Option(metavar="NAME", help="Only to this destination.")] = None,
) -> None:
    """Send a case's latest results again, under the same UIDs."""
    from dicomnode.database.cases import queue_resend
    from dicomnode.database.views import find_case

    with node_data(config) as (settings, database):
        names = [each.name for each in ([settings.destination(destination)] if destination else settings.destinations)]
        with database.write() as session:
            case = find_case(session, name)
            run = queue_resend(session, case, _operator(), names)
        _confirm(database, f"Queued the results of case {case.id}, run {run.number}, for {', '.join(names)}.")


def _operator() -> str:
    try:
        return f"user:{getuser()}"
    except (KeyError, OSError):  # a container's user may have no name
        return "user:unnamed"


def _confirm(database: "Database", message: str) -> None:
    from dicomnode.cli.terminal import say
    from dicomnode.database.workers import any_alive

    say(message)
    with database.read() as session:
        if not any_alive(session):
            say("No worker is running, so this waits until `ccta-node serve` is started.", error=True)


def _print_case(case: dict[str, Any]) -> None:
    from dicomnode.cli.findings import print_findings
    from dicomnode.cli.terminal import local_time, print_table, say

    why = f": {case['reason']} ({case['code']})" if case["code"] else ""
    say(
        f"Case {case['id']} is {case['state']}{why}",
        f"Patient    {case['patient_name']} ({case['patient_id']})",
        f"Study      {case['study_date']} {case['study_description']}",
        f"Accession  {case['accession_number']}",
        f"Study UID  {case['study_instance_uid']}",
        "",
    )
    keys = ("number", "modality", "description", "instances", "code", "reason")
    rows = ([series[key] for key in keys] for series in case["series"])
    print_table(("Series", "Modality", "Description", "Instances", "Verdict", "Reason"), rows)
    for run in case["runs"]:
        outcome = run["cad_rads_text"] or run["reason"] or ""
        origin = f"requested by {run['requested_by']}" if run["requested_by"] else "automatic"
        say("", f"Run {run['number']} ({origin}): {run['ending'] or 'not finished'}. {outcome}")
        for delivery in run["deliveries"]:
            stored = f"{delivery['stored']} of {len(run['objects'])} objects stored"
            due = f", next try {local_time(delivery['due_at'])}" if delivery["due_at"] else ""
            say(f"  to {delivery['destination']}: {delivery['state']}, {stored}{due}. {delivery['reason'] or ''}")
    if case["findings"]:
        say("")
        print_findings(case["findings"])
    say("")
    print_entries(case["timeline"])
