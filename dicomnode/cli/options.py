"""Options that several commands share, and the database that they lead to."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from getpass import getuser
from os import environ
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

if TYPE_CHECKING:
    from dicomnode.database.engine import Database
    from dicomnode.settings import Settings

TABLE_ROWS = 1000

ConfigFile = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", envvar="CCTA_NODE_CONFIG", help="The node's TOML settings.")
]
Out = Annotated[Path, typer.Option(metavar="DIR", file_okay=False, help="Where to write; made if missing.")]
Device = Annotated[
    Literal["auto", "cpu", "cuda"], typer.Option(envvar="CCTA_NODE_DEVICE", help="Where the networks run.")
]
EngineName = Annotated[
    Literal["onnx", "torch"], typer.Option("--engine", envvar="CCTA_NODE_ENGINE", help="What runs the networks.")
]
BundleFolder = Annotated[
    Path | None, typer.Option(metavar="DIR", exists=True, file_okay=False, help="Instead of the bundled weights.")
]
MultiTaskName = Annotated[
    Literal["worst-segment", "cad-rads", "plus-stenosis", "plus-calcium"],
    typer.Option(help="What the multi-task network is taught."),
]
CalciumScan = Annotated[bool, typer.Option("--calcium-scan", help="Simulate an unenhanced series too.")]
WithStent = Annotated[bool, typer.Option("--stent", help="Simulate a stent, and so a category of 1 or more.")]
WithGraft = Annotated[bool, typer.Option("--graft", help="Simulate one to three bypass grafts.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
CaseName = Annotated[str, typer.Argument(metavar="CASE", help="A case id, accession number or Study Instance UID.")]
Limit = Annotated[int | None, typer.Option(min=1, max=10**9, metavar="N", help="Only the latest N.")]


def operator() -> str:
    """Who the audit trail names: under sudo, the person rather than the service's user."""
    try:
        return f"user:{environ.get('SUDO_USER') or getuser()}"
    except KeyError, OSError:  # a container's user may have no name
        return "user:unnamed"


@contextmanager
def node_data(config: Path | None) -> Iterator[tuple[Settings, Database]]:
    from dicomnode.database.engine import Database
    from dicomnode.settings import load_settings

    settings = load_settings(config)
    with closing(Database(settings.data_dir, settings.database_url)) as database:
        yield settings, database


def say_if_cut(rows: int, limit: int | None) -> None:
    from dicomnode.cli.terminal import say

    if limit is None and rows == TABLE_ROWS:
        say(f"These are only the latest {TABLE_ROWS}. Give --limit N for more, or --json for all.", error=True)


def say_if_idle(settings: Settings, database: Database, sending: bool = False) -> bool:
    """Whether no process is there to act on what was queued. Only `serve` sends."""
    from dicomnode.cli.terminal import say
    from dicomnode.database.workers import SERVER, alive

    with database.read() as session:
        running = alive(session, settings.heartbeat_seconds)
    if idle := (SERVER not in running if sending else not running):
        say("No worker is running, so this waits until `ccta-node serve` is started.", error=True)
    return idle
