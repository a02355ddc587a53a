"""The command `train`."""

from pathlib import Path
from typing import Annotated

import typer

from dicomnode.cli.options import ConfigFile, MultiTaskName, Out
from dicomnode.cli.site_data import (
    FOLDER,
    Data,
    Effort,
    Fresh,
    ReadsFile,
    Reviewed,
    need_training_extra,
    sources_of,
    warn,
)


def train(
    out: Out,
    data: Data = None,
    reads: ReadsFile = None,
    masks: Annotated[
        Path | None, typer.Option(metavar="DIR", **FOLDER, help="NIfTI lumen masks, named after the studies in DATA.")
    ] = None,
    reviewed: Reviewed = False,
    config: ConfigFile = None,
    bundle: Annotated[
        Path | None, typer.Option(metavar="DIR", **FOLDER, help="Start from this instead of the bundled weights.")
    ] = None,
    fresh: Fresh = False,
    multi_task: MultiTaskName = "plus-calcium",
    work: Annotated[
        Path, typer.Option(metavar="DIR", file_okay=False, help="MPRs and checkpoints; a run resumes from them.")
    ] = Path("training-work"),
    effort: Effort = 1.0,
    name: Annotated[str | None, typer.Option(metavar="TEXT", help="What results call the model.")] = None,
    hybrid: Annotated[
        list[Path] | None,
        typer.Option(metavar="DIR", **FOLDER, help="A real contrast chest CT to lay arteries into. Repeatable."),
    ] = None,
) -> None:
    """Train a model bundle on your studies, or on the simulator.

    Of your patients, one in five is held out, and the bundle is scored on those. Needs the extra "train".
    """
    from dicomnode.cli.scores import print_evaluation
    from dicomnode.cli.terminal import progress, say

    on_site = bool(data or reviewed or reads or masks)
    name = ("site" if on_site else "simulated-4") if name is None else name
    if not (name.isascii() and name.isprintable() and 0 < len(name) <= 32):
        raise typer.BadParameter("must be 1 to 32 ASCII characters", param_hint="--name")
    if bool(data) != bool(reads or masks):
        raise typer.BadParameter("DATA goes with --reads, --masks or both")
    if (hybrid and on_site) or ((bundle or fresh) and not on_site):
        raise typer.BadParameter("--hybrid is for the simulator; --bundle and --fresh are for your own studies")
    sources = sources_of(data, reads, reviewed, config)
    need_training_extra()
    from ai_core.models.bundle import BUNDLED
    from ai_core.models.settings import MultiTask
    from ai_core.simulation.host import Host
    from ai_core.training.loop import DEVICE
    from ai_core.training.recipe import Recipe, build_bundle
    from ai_core.training.site import Plan
    from dicomnode.research.scans import read_scan
    from dicomnode.research.sources import masked_scans
    from dicomnode.research.training import steps_shown, train_on_site

    for folder in (out, work):
        folder.mkdir(parents=True, exist_ok=True)
    say(f"Training on the {'GPU' if DEVICE.type == 'cuda' else 'CPU'}.", error=True)
    with progress() as show:
        if on_site:
            plan, pairs = (
                Plan(work, effort, fresh, MultiTask(multi_task)),
                masked_scans(data, masks) if data and masks else [],
            )
            made, evaluation = train_on_site(bundle or BUNDLED, sources, pairs, plan, show, warn)
        else:
            show("preparing the real chests")
            hosts, evaluation = [Host.of(read_scan(folder)) for folder in hybrid or []], None
            made = build_bundle(Recipe().scaled(effort), hosts, MultiTask(multi_task), work, steps_shown(show))
    made.manifest.changed(name=name).write(made.copy_weights(out))
    if evaluation:
        say("On the patients held out:", "")
        print_evaluation(evaluation)
    say(f"Wrote the bundle to {out}")
