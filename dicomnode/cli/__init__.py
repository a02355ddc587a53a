"""The `ccta-node` command. Each command imports what it needs when it runs, so that `--help` is quick."""

from typing import Annotated

import typer

from ai_core.errors import ProductError
from dicomnode.cli import audit, cases, evaluate, fetch, models, node, reprocess, studies, train, upkeep

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    *(node.demo, node.serve, node.worker, upkeep.doctor, studies.analyze),
    *(reprocess.reprocess, cases.resend, cases.review, fetch.fetch),
    *(studies.simulate, train.train, evaluate.evaluate),
):
    app.command()(command)
app.add_typer(cases.app, name="cases")
app.add_typer(audit.app, name="audit")
app.add_typer(models.app, name="models")
app.add_typer(upkeep.database_app, name="database")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"ccta-node {version('ccta-node')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Grade coronary CT angiography and report CAD-RADS over DICOM. For research use."""


def main() -> None:
    try:
        app(prog_name="ccta-node")
    except ProductError as error:
        _fail(error)
    except OSError as error:
        _fail(ProductError("storage_fault", str(error)))


def _fail(error: ProductError) -> None:
    from dicomnode.cli.terminal import print_error

    print_error(error)
    raise SystemExit(1)
