"""Commands on the node's cases: `cases list`, `show` and `delete`, `resend` and `review`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ai_core.errors import ProductError
from dicomnode.cli.audit import print_entries
from dicomnode.cli.export import export
from dicomnode.cli.filters import with_filters
from dicomnode.cli.options import TABLE_ROWS, AsJson, CaseName, ConfigFile, node_data, operator, say_if_cut, say_if_idle
from dicomnode.cli.writing import write_json
from dicomnode.loading import for_good

if TYPE_CHECKING:
    from dicomnode.database.filters import CaseFilter

app = typer.Typer(no_args_is_help=True, help="List, show, export and delete the node's cases.")


@app.command("list")
@with_filters
def list_(wanted: CaseFilter, config: ConfigFile = None, as_json: AsJson = False) -> None:
    """List the cases, newest first."""
    with for_good(), node_data(config) as (_, database), database.read() as session:
        from dicomnode.cli.terminal import local_time, print_table
        from dicomnode.database.views import case_rows, list_cases

        if as_json:
            write_json(None, list_cases(session, wanted))
            return
        keys = ("id", "created_at", "patient_id", "accession_number", "state", "cad_rads_text", "code")
        found = case_rows(session, replace(wanted, limit=wanted.limit or TABLE_ROWS), keys)
        rows = [(number, local_time(at), *rest) for number, at, *rest in found]
        print_table(("Case", "Received", "Patient ID", "Accession", "State", "Result", "Code"), rows)
        say_if_cut(len(rows), wanted.limit)


@app.command()
def show(name: CaseName, config: ConfigFile = None, as_json: AsJson = False) -> None:
    """Show a case's series, runs, findings and timeline."""
    with for_good(), node_data(config) as (_, database), database.read() as session:
        from dicomnode.cli.terminal import print_json
        from dicomnode.database.filters import find_case
        from dicomnode.database.views import describe_case

        case = describe_case(session, find_case(session, name))
    (print_json if as_json else _print_case)(case)


app.command()(export)


@app.command()
def delete(
    name: CaseName, config: ConfigFile = None, yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False
) -> None:
    """Delete a case's images, results, findings and reviews.

    Its audit entries stay, and so does whatever the PACS has.
    """
    from dicomnode.cli.terminal import say
    from dicomnode.database.filters import find_case
    from dicomnode.service.storage import delete_case

    with node_data(config) as (settings, database):
        with database.read() as session:
            case = find_case(session, name)
        if not yes:
            say(f"Case {case.id} is {case.state}: {case.patient_name} ({case.patient_id}), {case.accession_number}.")
            typer.confirm("Delete it for good?", abort=True)
        delete_case(settings, database, case.id, operator())
    say(f"Deleted case {case.id}.")


def resend(
    name: CaseName,
    config: ConfigFile = None,
    destination: Annotated[str | None, typer.Option(metavar="NAME", help="Only to this destination.")] = None,
) -> None:
    """Send a case's latest results again, under the same UIDs."""
    from dicomnode.cli.terminal import say
    from dicomnode.database.cases import queue_resend
    from dicomnode.database.filters import find_case
    from dicomnode.database.policy import Policy

    with node_data(config) as (settings, database):
        names = [each.name for each in ([settings.destination(destination)] if destination else settings.destinations)]
        with database.write() as session:
            if settings.shadow or Policy.in_force(session, settings).shadow:
                raise ProductError("shadow", "In shadow mode nothing is sent. Turn it off, and restart the node.")
            case = find_case(session, name)
            run = queue_resend(session, case, operator(), names)
        say(f"Queued the results of case {case.id}, run {run.number}, for {', '.join(names)}.")
        say_if_idle(settings, database, sending=True)


def review(
    name: CaseName,
    config: ConfigFile = None,
    category: Annotated[str, typer.Option(metavar="TEXT", help="The reader's CAD-RADS category, such as 4A.")] = "",
    segment: Annotated[
        list[str] | None, typer.Option(metavar="NAME=GRADE", help="Such as pLAD=3 or mRCA=60%. Repeatable.")
    ] = None,
    agatston: Annotated[str, typer.Option(metavar="SCORE", help="The Agatston score, if known.")] = "",
) -> None:
    """Record a reader's own grades of a case.

    They serve the audit trail, `train` and `evaluate`. They replace an earlier review's, and change no result.
    """
    from dicomnode.cli.terminal import say
    from dicomnode.database.filters import find_case
    from dicomnode.database.reviews import record_review
    from dicomnode.research.grades import parse_read, segment_named

    grades = {}
    for label, _, grade in (each.partition("=") for each in segment or []):
        if not (known := segment_named(label)) or not grade or known in grades:
            raise typer.BadParameter(f"{label!r}: name each segment once, as in pLAD=3 or 6=3", param_hint="--segment")
        grades[known] = grade
    if not (category or grades):
        raise typer.BadParameter("give --category, --segment or both")
    try:
        read = parse_read(category, grades.items(), agatston)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None
    with node_data(config) as (_settings, database), database.write() as session:
        case = find_case(session, name)
        record_review(session, case, read, operator())
    say(f"Recorded the review of case {case.id}.")


def _print_case(case: dict[str, Any]) -> None:
    from dicomnode.cli.findings import print_changes, print_findings
    from dicomnode.cli.terminal import local_time, print_table, say

    why = f": {case['reason']} ({case['code']})" if case["code"] else ""
    say(
        f"Case {case['id']} is {case['state']}{why}",
        f"Patient    {case['patient_name']} ({case['patient_id']})",
        f"Study      {case['study_date']} {case['study_description']}",
        f"Accession  {case['accession_number']}",
        f"Study UID  {case['study_instance_uid']}",
        *[f"Images     deleted {local_time(case['images_deleted_at'])}"] * bool(case["images_deleted_at"]),
        "",
    )
    keys = ("number", "modality", "description", "instances", "code", "reason")
    rows = ([series[key] for key in keys] for series in case["series"])
    print_table(("Series", "Modality", "Description", "Instances", "Verdict", "Reason"), rows)
    for run in case["runs"]:
        outcome = run["cad_rads_text"] or run["reason"] or ""
        origin = f"requested by {run['requested_by']}" if run["requested_by"] else "automatic"
        choices = {"chosen series": run["chosen_series"], "model": run["chosen_model"], "on": run["worker"]}
        origin += "".join(f", {what} {value}" for what, value in choices.items() if value) + ", shadow" * run["shadow"]
        say("", f"Run {run['number']} ({origin}): {run['ending'] or 'not finished'}. {outcome}")
        for delivery in run["deliveries"]:
            stored = f"{delivery['stored']} of {len(run['objects'])} objects stored"
            stored += " and committed" * delivery["committed"]
            due = f", next try {local_time(delivery['due_at'])}" if delivery["due_at"] else ""
            say(f"  to {delivery['destination']}: {delivery['state']}, {stored}{due}. {delivery['reason'] or ''}")
    for each in case["reviews"]:
        grades = [f"category {each['category']}"] * (each["category"] is not None)
        grades += [f"segment {number} {low}-{high} %" for number, (low, high) in each["segments"].items()]
        say("", f"Reviewed by {each['reader']}, {local_time(each['created_at'])}: {', '.join(grades) or 'no grade'}.")
    if case["findings"]:
        say("")
        print_findings(case["findings"])
    if case["changes"] is not None:
        say("")
        print_changes(case["changes"])
    say("")
    print_entries(case["timeline"])
