"""The command `cases export`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dicomnode.cli.filters import OptionalCase, narrowed, with_filters
from dicomnode.cli.options import AsJson, ConfigFile, node_data, operator
from dicomnode.cli.writing import ExportFile, ExportFormat, wants_json, write_csv, write_json

if TYPE_CHECKING:
    from sqlalchemy.orm import Session

    from dicomnode.database.filters import CaseFilter

_COLUMNS = (
    *("id", "study_instance_uid", "accession_number", "patient_id", "patient_name", "study_date", "study_description"),
    *("created_at", "state", "code", "reason", "run", "cad_rads", "cad_rads_text", "dominance", "agatston", "model"),
    "reader_category",
)


@with_filters
def export(
    wanted: CaseFilter,
    name: OptionalCase = None,
    config: ConfigFile = None,
    form: ExportFormat = None,
    as_json: AsJson = False,
    out: ExportFile = None,
    files: Annotated[
        Path | None,
        typer.Option(metavar="DIR", file_okay=False, help="Copy CASE's images, results and findings to this folder."),
    ] = None,
) -> None:
    """Export cases as CSV or JSON, or one case's files.

    Each comes with its latest findings. It all names patients.
    """
    from ai_core.findings.segments import Segment
    from dicomnode.database import audit
    from dicomnode.database.tables import Case
    from dicomnode.database.views import cases_with_findings

    if files and (name is None or form or out or as_json):
        raise typer.BadParameter("goes with CASE, and without --format or --out", param_hint="--files")
    if files and files.exists() and any(files.iterdir()):
        raise typer.BadParameter("give a new or empty folder, so that patients do not mix", param_hint="--files")
    kind = "files" if files else "json" if wants_json(form, out, as_json) else "csv"
    with node_data(config) as (settings, database):
        with database.write() as session:
            wanted = narrowed(session, wanted, name)
            count = len(session.scalars(wanted.select(Case.id)).all())
            audit.record(session, operator(), "cases_exported", wanted.case_id, cases=count, format=kind)
        with database.read() as session:
            if files and wanted.case_id:
                _copy_files(session, wanted.case_id, settings.data_dir, files)
            elif kind == "json":
                write_json(out, cases_with_findings(session, wanted))
            else:
                columns = [*_COLUMNS, *(segment.label for segment in Segment)]
                write_csv(out, columns, map(_flat, cases_with_findings(session, wanted)))


def _flat(case: dict[str, Any]) -> dict[str, Any]:
    from dicomnode.database.changes import segment_grade

    case["reader_category"] = case["review"] and case["review"]["category"]
    if findings := case["findings"]:
        case |= {segment["name"]: segment_grade(segment) for segment in findings["segments"]}
        case |= {key: findings[key] for key in ("dominance", "agatston")} | {"model": findings["model"]["name"]}
    return case


def _copy_files(session: Session, case_id: int, data_dir: Path, folder: Path) -> None:
    import json

    from dicomnode.cli.terminal import say
    from dicomnode.database.images import image_paths
    from dicomnode.database.tables import Case
    from dicomnode.database.views import describe_case
    from dicomnode.files import write_durably

    case = session.get_one(Case, case_id)
    images = image_paths(session, case)
    write_durably(folder / "case.json", json.dumps(describe_case(session, case), indent=2).encode())
    for number, path in enumerate(images, 1):
        write_durably(folder / "images" / f"{number:05}.dcm", (data_dir / path).read_bytes())
    for run in case.runs:
        results = folder / f"run-{run.number}"
        for each in run.objects:
            write_durably(results / Path(each.path).name, (data_dir / each.path).read_bytes())
        if run.findings:
            write_durably(results / "findings.json", json.dumps(run.findings.content).encode())
    objects = sum(len(run.objects) for run in case.runs)
    say(f"Wrote case.json, {len(images)} received objects and {objects} result objects to {folder}")
