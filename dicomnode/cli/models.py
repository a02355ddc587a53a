"""Commands on model bundles: `models list`, `check` and `activate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ai_core.errors import ProductError
from dicomnode.cli.options import AsJson, ConfigFile, Device, EngineName, node_data, operator

if TYPE_CHECKING:
    from ai_core.models.bundle import Bundle

app = typer.Typer(no_args_is_help=True, help="List, check and activate model bundles.")
_BUNDLE_HELP = 'A bundle\'s folder, an id from `models list`, or "bundled".'


def _known(config: Path | None) -> tuple[dict[str, Path], Path]:
    """The bundles by id, and the active one. Without a node's settings there is only the bundled one."""
    from os import environ

    from ai_core.models.bundle import BUNDLED
    from dicomnode.service.models import BUNDLED_ID, ModelStore
    from dicomnode.settings import load_settings

    if config is None and "CCTA_NODE_DATA_DIR" not in environ:
        return {BUNDLED_ID: BUNDLED}, BUNDLED
    store = ModelStore(load_settings(config).data_dir)
    return store.folders(), store.active


def _described(bundle: Bundle) -> dict[str, Any]:
    facts = bundle.manifest.model_dump(include={"name", "format", "trained_on", "evaluated_on_patients", "scores"})
    return {**facts, "checksum": bundle.info.checksum}


@app.command("list")
def list_(config: ConfigFile = None, as_json: AsJson = False) -> None:
    """List the bundled weights and those added to this node."""
    from ai_core.models.bundle import Bundle
    from dicomnode.cli.terminal import print_json, print_table

    folders, active = _known(config)
    rows = []
    for name, folder in folders.items():
        rows.append({"id": name, "active": folder == active, "problem": None})
        try:
            rows[-1] |= _described(Bundle.load(folder))
        except ProductError as error:
            rows[-1]["problem"] = error.message
    if as_json:
        print_json(rows)
        return
    yes = {True: "yes", False: "no", None: ""}
    print_table(
        ("Id", "Active", "Name", "Checksum", "Evaluated on patients", "Trained on"),
        (
            (
                row["id"],
                yes[row["active"] is True],
                row.get("name"),
                str(row.get("checksum", ""))[:8],
                yes[row.get("evaluated_on_patients") is True],
                row["problem"] or row["trained_on"],
            )
            for row in rows
        ),
    )


@app.command()
def check(
    name: Annotated[
        str | None, typer.Argument(metavar="BUNDLE", help=f"{_BUNDLE_HELP} By default the active one.")
    ] = None,
    config: ConfigFile = None,
    device: Device = "auto",
    engine: EngineName = "onnx",
    as_json: AsJson = False,
) -> None:
    """Verify a bundle, run its networks, and show its scores."""
    from ai_core.models.check import check as checked
    from dicomnode.cli.terminal import print_json, print_table, say

    folders, active = _known(config)
    bundle = checked(folders.get(name, Path(name)) if name else active, device, engine)
    if as_json:
        print_json(_described(bundle))
        return
    info = bundle.info
    say(f"{info.name} ({info.checksum[:8]}) is whole, and its networks run.", f"Trained on: {info.trained_on}")
    say(f"Evaluated on patients: {'yes' if info.evaluated_on_patients else 'no'}")
    for score in bundle.manifest.scores:
        say("")
        print_table((f"On {score.on} ({score.studies})", "Result"), score.figures.items())


@app.command()
def activate(
    name: Annotated[str, typer.Argument(metavar="BUNDLE", help=_BUNDLE_HELP)], config: ConfigFile = None
) -> None:
    """Use a bundle from the next analysis on.

    It is checked, and copied into the node's data. Earlier cases keep their results until you `reprocess` them.
    """
    from dicomnode.cli.terminal import say
    from dicomnode.database import audit
    from dicomnode.service.models import ModelStore

    with node_data(config) as (settings, database):
        store = ModelStore(settings.data_dir)
        bundle = store.checked(name, settings.engine)
        with database.write() as session:
            audit.record(session, operator(), "model_activated", model=bundle.info.checksum[:16])
            store.activate(bundle)
    say(f"{bundle.info.name} ({bundle.info.checksum[:8]}) is active from the next analysis on.")
