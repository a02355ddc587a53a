"""Commands on the installation: `doctor` and `database import`."""

import typer

from ai_core.errors import ProductError
from dicomnode.cli.options import AsJson, ConfigFile, operator

database_app = typer.Typer(no_args_is_help=True, help="Move the node's cases to PostgreSQL.")


def doctor(config: ConfigFile = None, as_json: AsJson = False) -> None:
    """Check that the node can do its work.

    It tries the settings, database, disk, codecs, model, inference device and peers.
    Exits with 1 when there is a problem. Nothing is stored in any peer.
    """
    from dataclasses import asdict

    from dicomnode.cli.terminal import print_json, say
    from dicomnode.logs import silence_dicom_libraries
    from dicomnode.service.doctor import Finding, examine
    from dicomnode.settings import load_settings

    silence_dicom_libraries()
    try:
        examination = examine(load_settings(config))
    except ProductError as error:
        examination = iter([Finding("settings", "problem", error.message, error.code)])
    findings = []
    for each in examination:
        findings.append(each)
        if not as_json:
            say(f"{each.status:8} {each.check}: {each.message}{f' ({each.code})' if each.code else ''}")
    if as_json:
        print_json([asdict(each) for each in findings])
    if any(each.status == "problem" for each in findings):
        raise typer.Exit(1)


@database_app.command("import")
def import_(config: ConfigFile = None) -> None:
    """Copy everything from SQLite to PostgreSQL.

    The database at database_url must be empty. Stop the node and its workers first.
    """
    from dicomnode.cli.terminal import say
    from dicomnode.database.transfer import import_sqlite
    from dicomnode.service.layout import sole_server
    from dicomnode.settings import load_settings

    settings = load_settings(config)
    if settings.database_url is None:
        raise ProductError("bad_settings", "Set database_url to the PostgreSQL database that is to hold the cases.")
    with sole_server(settings.data_dir):
        cases, old = import_sqlite(settings.data_dir, settings.database_url, operator())
    say(f"Imported {cases} cases.", f"{old} is no longer used. It names patients, so delete it once all is well.")
