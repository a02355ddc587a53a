"""Commands that make and measure models: `train` and `evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from ai_core.errors import ProductError
from dicomnode.cli.options import AsJson, Device, Out


def train(
    out: Out,
    work: Annotated[
        Path, typer.Option(metavar="DIR", file_okay=False, help="Samples and checkpoints; a run resumes from them.")
    ] = Path("training-work"),
    effort: Annotated[
        float, typer.Option(min=0, max=100, metavar="X", help="Patients and steps, relative to the bundled weights'.")
    ] = 1.0,
    name: Annotated[str, typer.Option(metavar="TEXT", help="What results call the model.")] = "simulated-1",
) -> None:
    """Train all four networks on the simulator and write a model bundle. Needs the extra "train"."""
    from dicomnode.cli.terminal import progress, say

    if not (name.isascii() and name.isprintable() and 0 < len(name) <= 32):
        raise typer.BadParameter("must be 1 to 32 ASCII characters", param_hint="--name")
    try:
        from ai_core.training.recipe import Recipe, build_bundle
    except ModuleNotFoundError as error:
        raise ProductError("missing_extra", f'Training needs {error.name}: pip install ".[train]"') from error

    with progress() as show:

        def report(stage: str, done: int, total: int, loss: float | None) -> None:
            show(f"{stage}: {done} of {total}" + ("" if loss is None else f", loss {loss:.3f}"))

        build_bundle(Recipe().scaled(effort), work, out, name, report)
    say(f"Wrote the bundle to {out}")


def evaluate(
    cases: Annotated[int, typer.Option(min=1, metavar="N", help="A multiple of 18 balances the cohort.")] = 36,
    first_seed: Annotated[int, typer.Option(min=0, metavar="N", help="Seeds under 20000 served for tuning.")] = 36000,
    bundle: Annotated[
        Path | None, typer.Option(metavar="DIR", exists=True, file_okay=False, help="Instead of the bundled weights.")
    ] = None,
    device: Device = "auto",
    as_json: AsJson = False,
) -> None:
    """Simulate studies, analyse them as `analyze` does, and score the findings against the truth."""
    from dicomnode.cli.terminal import print_json, print_table, progress

    with progress() as show:
        show("loading the models")
        from ai_core.analyzer import Analyzer
        from ai_core.evaluation.scoring import summarise
        from dicomnode.research.cohort import score_simulated

        analyzer = Analyzer(device, bundle) if bundle else Analyzer(device)
        scores = []
        for score in score_simulated(range(first_seed, first_seed + cases), analyzer):
            scores.append(score)
            show(f"{len(scores)} of {cases} studies scored")
    if as_json:
        print_json(summarise(scores))
    else:
        print_table(("On simulated studies", "Result"), summarise(scores).items())
