"""The options by which `train` and `evaluate` are given a site's own studies."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ai_core.errors import ProductError
from dicomnode.cli.options import node_data

if TYPE_CHECKING:
    from dicomnode.research.sources import Source

FOLDER: dict[str, Any] = {"exists": True, "file_okay": False}
Data = Annotated[
    Path | None, typer.Argument(metavar="DATA", **FOLDER, help="A folder of studies: DICOM folders or NIfTI files.")
]
ReadsFile = Annotated[
    Path | None, typer.Option("--reads", metavar="CSV", exists=True, dir_okay=False, help="The reads of those studies.")
]
Reviewed = Annotated[bool, typer.Option("--reviewed", help="Take the node's reviewed cases; needs its --config.")]
Effort = Annotated[float, typer.Option(min=0, max=100, metavar="X", help="Training steps, relative to the usual.")]
Fresh = Annotated[bool, typer.Option("--fresh", help="Start the two papers' networks from random weights.")]


def warn(message: str) -> None:
    from dicomnode.cli.terminal import say

    say(message, error=True)


def sources_of(data: Path | None, reads: Path | None, reviewed: bool, config: Path | None) -> list[Source]:
    """Empty only if neither reads nor reviewed cases were asked for."""
    from dicomnode.logs import silence_dicom_libraries
    from dicomnode.research.reads_csv import load_reads
    from dicomnode.research.sources import folder_sources, reviewed_sources

    silence_dicom_libraries()
    sources = []
    if reads:
        if not data:
            raise typer.BadParameter("needs DATA, the folder of studies", param_hint="--reads")
        table = load_reads(reads)
        if table.ignored_columns:
            warn(f"These columns are not used: {', '.join(table.ignored_columns)}")
        sources += folder_sources(data, table, reads)
    if reviewed:
        with node_data(config) as (settings, database), database.read() as session:
            sources += reviewed_sources(session, settings.data_dir)
    if (reads or reviewed) and not sources:
        raise ProductError("too_few_reads", "No study has a CAD-RADS category or a segment's grade.")
    return sources


def need_training_extra() -> None:
    try:
        import ai_core.training.export  # noqa: F401
    except ModuleNotFoundError as error:
        raise ProductError("missing_extra", f'Training needs {error.name}: pip install ".[train]"') from error
