"""The command `fetch`."""

import re
from typing import Annotated

import typer

from ai_core.errors import ProductError
from dicomnode.cli.filters import not_blank
from dicomnode.cli.options import ConfigFile, node_data, operator

_UID = re.compile(r"[0-2](\.[0-9]+){3,}")


def fetch(
    name: Annotated[
        str | None,
        typer.Argument(
            metavar="STUDY", callback=not_blank, help="A case, or any study's accession number or Study Instance UID."
        ),
    ] = None,
    config: ConfigFile = None,
    accession: Annotated[
        str | None, typer.Option(metavar="TEXT", callback=not_blank, help="Never taken for a case id.")
    ] = None,
    patient: Annotated[str | None, typer.Option(metavar="ID", callback=not_blank, help="The Patient ID.")] = None,
    source: Annotated[
        str | None, typer.Option("--from", metavar="NAME", help="A destination to ask instead of the archive.")
    ] = None,
) -> None:
    """Have the PACS send a study to the running node.

    It asks by C-FIND and C-MOVE. If several studies match, they are listed and nothing is done.
    """
    from dicomnode.cli.terminal import say
    from dicomnode.database import audit
    from dicomnode.database.filters import cases_named
    from dicomnode.database.workers import SERVER, alive
    from dicomnode.logs import silence_dicom_libraries
    from dicomnode.network.caller import Caller
    from dicomnode.network.retrieval import find_studies, move_study

    if not (name or accession or patient):
        raise typer.BadParameter("give STUDY, --accession or --patient")
    silence_dicom_libraries()
    with node_data(config) as (settings, database):
        peer, caller = settings.source_of_studies(source), Caller(settings.listen.ae_title)
        wanted = {key: value for key, value in (("AccessionNumber", accession), ("PatientID", patient)) if value}
        with database.read() as session:
            if SERVER not in alive(session, settings.heartbeat_seconds):
                raise ProductError("not_serving", "No node is running to receive the study: start `ccta-node serve`.")
            if name:
                uid = next(
                    (case.study_instance_uid for case in cases_named(session, name)), _UID.fullmatch(name) and name
                )
                wanted |= {"StudyInstanceUID": uid} if uid else {"AccessionNumber": name}
        study = _only(find_studies(caller, peer, wanted), peer.name)
        with database.write() as session:
            audit.record(session, operator(), "fetch_requested", peer=peer.name)
        sent = move_study(caller, peer, study)
        with database.write() as session:
            case = next(iter(cases_named(session, study)), None)
            if case is None:
                advice = f"Check which host and port it has for {caller.ae_title}."
                raise ProductError("fetch_failed", f"{peer.name} reports success, but nothing arrived. {advice}")
            audit.record(session, operator(), "fetched", case.id, peer=peer.name, objects=sent)
            known = case.last_run is not None
    say(f"{peer.name} sent {'the study' if sent is None else f'{sent} objects'}, which is case {case.id}.")
    say(f"For a new run: ccta-node reprocess {study}" if known else "It is analysed once it has fallen quiet.")


def _only(studies: list[dict[str, str]], peer: str) -> str:
    if not studies:
        raise ProductError("no_such_study", f"{peer} has no such study.")
    if len(studies) > 1:
        lines = (f"  {', '.join(map(repr, study.values()))}" for study in studies)
        advice = f"{peer} has {len(studies)} such studies, so nothing was done. Name one by its Study Instance UID:"
        raise ProductError("ambiguous_case", "\n".join([advice, *lines]))
    return studies[0]["StudyInstanceUID"]
