"""Commands that make and measure models: `train` and `evaluate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ai_core.errors import ProductError
from dicomnode.cli.options import AsJson, Device, Out

_FOLDER: dict[str, Any] = {"exists": True, "file_okay": False}


def train(
    out: Out,
    work: Annotated[
        Path, typer.Option(metavar="DIR", file_okay=False, help="Samples and checkpoints; a run resumes from them.")
    ] = Path("training-work"),
    effort: Annotated[
        float, typer.Option(min=0, max=100, metavar="X", help="Patients and steps, relative to the bundled weights'.")
    ] = 1.0,
    name: Annotated[str, typer.Option(metavar="TEXT", help="What results call the model.")] = "simulated-2",
    hybrid: Annotated[
        list[Path] | None,
        typer.Option(metavar="DIR", **_FOLDER, help="A real contrast chest CT to lay arteries into. Repeatable."),
    ] = None,
) -> None:
    """Train all four networks on the simulator and write a model bundle. Needs the extra "train"."""
    from dicomnode.cli.terminal import progress, say

    if not (name.isascii() and name.isprintable() and 0 < len(name) <= 32):
        raise typer.BadParameter("must be 1 to 32 ASCII characters", param_hint="--name")
    try:
        from ai_core.training.recipe import Recipe, build_bundle
    except ModuleNotFoundError as error:
        raise ProductError("missing_extra", f'Training needs {error.name}: pip install ".[train]"') from error
    from ai_core.simulation.host import Host
    from dicomnode.research.scans import read_scan

    with progress() as show:

        def report(stage: str, done: int, total: int, loss: float | None) -> None:
            show(f"{stage}: {done} of {total}" + ("" if loss is None else f", loss {loss:.3f}"))

        show("preparing the real chests")
        hosts = [Host.of(read_scan(folder)) for folder in hybrid or []]
        build_bundle(Recipe().scaled(effort), hosts, work, out, name, report)
    say(f"Wrote the bundle to {out}")


def evaluate(
    cases: Annotated[int, typer.Option(min=1, metavar="N", help="A multiple of 18 balances the cohort.")] = 36,
    first_seed: Annotated[int, typer.Option(min=0, metavar="N", help="Seeds under 40000 served for tuning.")] = 54000,
    hybrid: Annotated[
        Path | None, typer.Option(metavar="DIR", **_FOLDER, help="Lay the simulated arteries into this real chest CT.")
    ] = None,
    perturb: Annotated[
        Path | None, typer.Option(metavar="DIR", **_FOLDER, help="Compare this real CCTA's tree with altered copies'.")
    ] = None,
    bundle: Annotated[
        Path | None, typer.Option(metavar="DIR", **_FOLDER, help="Instead of the bundled weights.")
    ] = None,
    device: Device = "auto",
    as_json: AsJson = False,
) -> None:
    """Simulate studies, analyse them as `analyze` does, and score the findings against the truth."""
    from dicomnode.cli.terminal import print_json, print_table, progress

    if hybrid and perturb:
        raise typer.BadParameter("cannot go with --hybrid", param_hint="--perturb")
    with progress() as show:
        show("loading the models")
        from ai_core.analyzer import Analyzer
        from ai_core.simulation.host import Host
        from dicomnode.research.cohort import score_perturbed, score_simulated
        from dicomnode.research.scans import read_scan

        analyzer = Analyzer(device, bundle) if bundle else Analyzer(device)
        seeds = range(first_seed, first_seed + cases)
        if perturb:
            title, figures = "On a real scan and its copies", score_perturbed(seeds, read_scan(perturb), analyzer, show)
        else:
            title = "On simulated arteries in a real chest" if hybrid else "On simulated studies"
            figures = score_simulated(seeds, Host.of(read_scan(hybrid)) if hybrid else None, analyzer, show)
    if as_json:
        print_json(figures)
    else:
        print_table((title, "Result"), figures.items())
